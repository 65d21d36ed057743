package node

// undoSamples has each write command at least once, and ";" joins commands that belong together.
// The keys s, h, l, S, z, g, x, p, bf and cf hold a string, a hash, a list, a set, a sorted set,
// places, a stream, a HyperLogLog and two filters. A key's name with a 2 holds another, and n is a counter.
//
// #n is a number below n, #i one below the size of the values, and #o an offset in or just past
// the string. #k is any key, #t a time to come, and $n is element n of the last reply.
// LATER lets a second pass.
var undoSamples = []string{
	// These come first, since they change only a little of a large value, whatever the numbers are.
	"APPEND s #999", "SETRANGE s #o abc#99", "SETBIT s #o #2", "BITFIELD s INCRBY u13 #o 7 GET u8 0 SET i64 #o -5",
	"LPUSH l a #i", "RPUSH l #i b", "LPUSHX l c", "RPUSHX l d", "LPOP l", "RPOP l", "LPOP l #9", "RPOP l #9",
	"LSET l #i longer#99", "LINSERT l BEFORE m#i new", "LINSERT l AFTER m#i new", "LREM l 1 m#i", "LREM l -1 m#i", "LTRIM l 1 -2",
	"LMOVE l l2 LEFT RIGHT", "LMOVE l l RIGHT LEFT", "RPOPLPUSH l l2", "LMPOP 2 l l2 RIGHT COUNT 3",
	"BLPOP l 0", "BRPOP l 0", "BLMOVE l l2 LEFT LEFT 0", "BRPOPLPUSH l l2 0", "BLMPOP 0 1 l LEFT",
	"SADD S m#i new#99", "SREM S m#i m#i", "SPOP S", "SPOP S 3", "SMOVE S S2 m#i",
	"HSET h m#i #99999 new#9 v", "HMSET h m#i w", "HSETNX h new#99 v", "HDEL h m#i m#i", "HINCRBY h m#i 1", "HINCRBYFLOAT h m#i 1.5",
	"HSETEX h PXAT #t FIELDS 1 m#i 7", "HGETEX h PXAT #t FIELDS 2 m#i m#i", "HGETEX h PERSIST FIELDS 1 m#9", "HGETDEL h FIELDS 1 m#i",
	"HEXPIRE h 1#9999 FIELDS 1 m#i", "HPEXPIRE h 1#99 FIELDS 1 m#i; LATER; HSET h m#i 1 m#9 1", "HPERSIST h FIELDS 2 m#9 m#9",
	"HEXPIREAT h 1 FIELDS 1 m#i", "HPEXPIREAT h #t FIELDS 2 m#9 m#i",
	"ZADD z #i m#i -0 new#9", "ZINCRBY z 2.5 m#i", "ZREM z m#i m#i", "ZPOPMIN z", "ZPOPMAX z 3", "ZMPOP 1 z MIN", "ZREMRANGEBYRANK z 1 3",
	"BZPOPMIN z 0", "BZPOPMAX z 0", "BZMPOP 0 1 z MAX", "GEOADD g #90 #80 m#i",
	"XADD x * f #999", "XADD x * other field and more", "XDEL x 1#i-1", "XSETID x 99999999999999-#99 ENTRIESADDED 9999999 MAXDELETEDID 5-1",
	"XREADGROUP GROUP a c#3 COUNT 3 STREAMS x >", "XREADGROUP GROUP a c0 COUNT 3 STREAMS x 0", "XREADGROUP GROUP b c COUNT 1 NOACK STREAMS x >",
	"XACK x a 1#9-1 1#i-1", "XCLAIM x a c#3 0 1#9-1 RETRYCOUNT 4", "XCLAIM x b c 0 1#i-1 FORCE LASTID 1#i-1", "XAUTOCLAIM x a c#3 0 0 COUNT 2",
	"XGROUP CREATE x new#9 0", "XGROUP SETID x a 1#i-1 ENTRIESREAD 1", "XGROUP DESTROY x a", "XGROUP CREATECONSUMER x a new#9", "XGROUP DELCONSUMER x a c1",
	"XNACK x a FAIL IDS 2 1#9-1 1#9-1", "XNACK x b SILENT IDS 1 1#i-1 FORCE", "XREADGROUP GROUP a c#3 COUNT 2 CLAIM 0 STREAMS x >",
	"XACKDEL x a DELREF IDS 2 1#9-1 1#i-1", "XDELEX x DELREF IDS 1 1#9-1", "XTRIM x DELREF MINID 1#9",
	"XADD x IDMP p#2 m#9 * f v", "XADD x IDMPAUTO p * f #3", "XIDMPRECORD x p#2 m#9 1#i-1", "XCFGSET x IDMP-MAXSIZE 1#2",
	"XTRIM x MINID 1#9", "XADD x MINID 1#9 * f v",
	"BF.ADD bf new#9999", "BF.MADD bf a#999 b#999 c#999", "BF.INSERT bf ITEMS d#999",
	"CF.ADD cf new#9999", "CF.ADDNX cf a#9999", "CF.INSERT cf ITEMS b#999 c#999", "CF.INSERTNX cf ITEMS d#999", "CF.DEL cf m#i",
	"PFADD p a#9999 b#9999", "PFADD p c#9999; PFCOUNT p", "PFMERGE p p2", "PFADD sparse a; PFDEBUG TODENSE sparse",
	"INCR n", "DECR n", "INCRBY n 1#99", "DECRBY n 3", "INCREX n BYINT 2 PXAT #t", "MSETEX 2 #k v #k w PXAT #t", "SET f 1; INCRBYFLOAT f 0.5",
	"SET #k v", "SET #k v KEEPTTL", "SETNX new v", "SETEX #k 99999 v", "PSETEX #k 99999999 v", "MSET #k v #k w", "MSETNX new v new2 w",
	"GETSET n 5", "GETDEL n", "GETEX n PXAT #t", "SET f v; DELEX f IFEQ v", "SET f v; DELIFEQ f v", "GETLEASE leased#9999 60000 0; SETLEASE $key $1 v",
	"DEL #k #k", "UNLINK #k", "RENAME #k #k", "RENAMENX #k new", "MOVE #k 1", "RENAME l new; LPOP new; RENAME new l; RPUSH l e",
	"EXPIRE #k 99999", "PEXPIRE #k 1; LATER; EXISTS s l S h z x", "EXPIREAT #k 1", "PEXPIREAT #k #t", "PERSIST #k",
	"FLUSHALL", "FLUSHDB", "SWAPDB 0 1", "SWAPDB 1 0; SELECT 1; RPOP l; HDEL h m#i; SELECT 0",
	lastCheapSample,
	"COPY #k #k REPLACE", "COPY #k new DB 1", "SORT l ALPHA STORE #k", "BITOP XOR s s s2", "SETRANGE s 1#o beyond",
	"LTRIM l #i #i", "LREM l 0 same", "LREM l -#i same", "LPOP l #i", "RPOP l #i", "SPOP S #i",
	"SUNIONSTORE S S S2", "SINTERSTORE S2 S S2", "SDIFFSTORE #k S S2",
	"ZREMRANGEBYSCORE z #i #i", "ZREMRANGEBYLEX z - +", "ZUNIONSTORE z 2 z z2", "ZINTERSTORE z2 2 z S", "ZDIFFSTORE #k 1 z", "ZRANGESTORE z z 1 -1",
	"GEORADIUS g 0 0 9000 km STORE #k", "GEORADIUSBYMEMBER g m1 9000 km STORE #k", "GEOSEARCHSTORE g g FROMLONLAT 0 0 BYRADIUS 9000 km",
	"XGROUP DELCONSUMER x a c0", "XTRIM x MAXLEN #i", "XADD x MAXLEN ~ #i * f v", "XTRIM x MAXLEN 0; XADD x * f v", "XDEL x 10-1 11-1 12-1 13-1 14-1 15-1 16-1 17-1 18-1 19-1",
	"BF.RESERVE new 0.01 100", "BF.SCANDUMP bf2 1; BF.LOADCHUNK bf $0 $1", "BF.SCANDUMP bf 0; BF.LOADCHUNK new $0 $1",
	"CF.RESERVE new 100", "CF.SCANDUMP cf2 1; CF.LOADCHUNK cf $0 $1", "CF.DEL cf m#9; CF.COMPACT cf",
	"DUMP #k; RESTORE #k 0 $0 REPLACE IDLETIME 5", "DUMP #k; RESTORE-ASKING new 0 $0",
	"RESTORE-PIECE l staged FIRST $push; RESTORE-PIECE l staged LAST 0 REPLACE", "MIGRATE 127.0.0.1 $port #k 0 60000",
}

const lastCheapSample = "SELECT 1; SET new v; SELECT 0"

// changeNoKey are the writes that no sample can show to be undone.
var changeNoKey = []string{
	"publish", "spublish", "getlease",
	"script|load", "script|flush", "function|load", "function|delete", "function|flush", "function|restore",
	"cluster|flushslot", // needs a cluster, and is Tx.FlushSlot, which package storage tests
	"cluster|replay",    // needs a cluster, and only runs other commands
}
