package main

import "strings"

var shapes = []shape{{"small", 1000, 10, 16}, {"large", 10, 5000, 16 << 10}}

// family is the commands on one type.
type family struct {
	// fill is used once for each element, with $k and again with $o for the keys. It has one use a key if it names no element.
	fill template
	// rows has a row on each line. What stands before "<<" prepares the measured command, and what stands
	// after ">>" undoes it. A row is named by that command's first word, and by any text after "#".
	rows string
}

type sweepRow struct {
	name                   string
	before, command, after template
}

func (f family) parse() (rows []sweepRow) {
	for line := range strings.SplitSeq(strings.TrimSpace(f.rows), "\n") {
		line, label, _ := strings.Cut(line, " #")
		line, after, _ := strings.Cut(line, " >> ")
		before, command, prepared := strings.Cut(line, " << ")
		if !prepared {
			before, command = "", before
		}
		rows = append(rows, sweepRow{strings.Fields(command)[0] + label, template(before), template(command), template(after)})
	}
	return rows
}

var families = []family{{"SET $k $v", `
	GET $k
	GETEX $k EX 9000 >> PERSIST $k
	GETSET $k $v
	SET $t $v << GETDEL $t
	GETRANGE $k 0 9
	SUBSTR $k 0 9
	STRLEN $k
	MGET [$k $o]
	SET $k $v
	SET $k $v EX 9000 >> PERSIST $k # EX
	SET $t $v NX PX 9000000 >> DEL $t # NX
	SETNX $t $v >> DEL $t
	SETEX $k 9000 $v >> PERSIST $k
	PSETEX $k 9000000 $v >> PERSIST $k
	MSET [$k$n $v]
	MSETNX $t $v >> DEL $t
	MSETEX 2 $k $v $o $v EX 9000 >> PERSIST $k; PERSIST $o
	SETRANGE $k 3 abc
	APPEND $k abc >> SET $k $v
	SET $t $v << DELEX $t IFEQ $v
	SET $t $v << DELIFEQ $t $v
	DIGEST $k
	INCR $d
	DECR $d
	INCRBY $d 5
	DECRBY $d 5
	INCREX $d BYINT 5
	INCRBYFLOAT $d 0.25 >> DEL $d
	SET $d $m$x; SET $t $x$m << LCS $d $t >> DEL $d $t
	SETBIT $k $n 1
	GETBIT $k $n
	BITCOUNT $k
	BITPOS $k 1 3
	BITOP XOR $d $k $o
	BITFIELD $k INCRBY u8 $n 1 GET u16 0
	BITFIELD_RO $k GET u8 $n
	EXISTS $k
	TYPE $k
	TOUCH $k
	OBJECT ENCODING $k
	EXPIRE $k 9000
	PEXPIRE $k 9000000
	EXPIREAT $k 4000000000
	PEXPIREAT $k 4000000000000
	TTL $k
	PTTL $k
	EXPIRETIME $k
	PEXPIRETIME $k
	SET $t $v EX 9000 << PERSIST $t >> DEL $t
	SET $t $v << DEL $t
	SET $t $v << UNLINK $t
	SET $t $v << RENAME $t $d
	SET $t $v << RENAMENX $t $t:2 >> DEL $t:2
	COPY $k $d REPLACE
	DUMP $k
	RANDOMKEY
	SCAN 0 COUNT 100
	KEYS *7}key:k
`}, {"HSET $k $m $m", `
	HGET $k $m
	HMGET $k [$m]
	HEXISTS $k $m
	HSTRLEN $k $m
	HLEN $k
	HGETALL $k
	HKEYS $k
	HVALS $k
	HRANDFIELD $k 5 WITHVALUES
	HSCAN $k 0 COUNT 100
	HSET $k $m $x
	HSET $k $x $m >> HDEL $k $x # of a new field
	HMSET $k [$m $x]
	HSETNX $k $x $m >> HDEL $k $x
	HINCRBY $k count 1
	HINCRBYFLOAT $k sum 0.25
	HSET $k $x $m << HDEL $k $x
	HSET $k $x $m << HGETDEL $k FIELDS 1 $x
	COPY $k $d REPLACE # of a hash
	DUMP $k # of a hash
	COPY $k $t << DEL $t # of a hash
	HSETEX $k EX 9000 FIELDS 1 $m $x
	HGETEX $k EX 9000 FIELDS 1 $m
	HEXPIRE $k 9000 FIELDS 1 $m
	HPEXPIRE $k 9000000 FIELDS 1 $m
	HEXPIREAT $k 4000000000 FIELDS 1 $m
	HPEXPIREAT $k 4000000000000 FIELDS 1 $m
	HTTL $k FIELDS 1 $m
	HPTTL $k FIELDS 1 $m
	HEXPIRETIME $k FIELDS 1 $m
	HPEXPIRETIME $k FIELDS 1 $m
	HEXPIRE $k 9000 FIELDS 1 $m << HPERSIST $k FIELDS 1 $m
`}, {"RPUSH $k $m", `
	LLEN $k
	LINDEX $k $n
	LRANGE $k 0 99
	LRANGE $k 0 -1 # of all
	LPOS $k $m
	SORT_RO $k ALPHA LIMIT 0 10
	SORT $k ALPHA DESC STORE $d
	LPUSH $k $x >> LPOP $k
	RPUSH $k $x >> RPOP $k
	RPUSH $k [$x] >> RPOP $k 10 # of ten
	LPUSHX $k $x >> LPOP $k
	RPUSHX $k $x >> RPOP $k
	LPUSH $k $x << LPOP $k
	RPUSH $k $x << RPOP $k
	LPUSH $k $x << BLPOP $k 1
	RPUSH $k $x << BRPOP $k 1
	LPUSH $k $x $x << LMPOP 1 $k LEFT COUNT 2
	LPUSH $k $x $x << BLMPOP 1 1 $k LEFT COUNT 2
	LPUSH $k $x << LMOVE $k $o LEFT RIGHT >> RPOP $o
	LPUSH $k $x << BLMOVE $k $o LEFT RIGHT 1 >> RPOP $o
	RPUSH $k $x << RPOPLPUSH $k $o >> LPOP $o
	RPUSH $k $x << BRPOPLPUSH $k $o 1 >> LPOP $o
	LINSERT $k BEFORE $m $x >> LREM $k 1 $x
	LINSERT $k BEFORE $m $x << LREM $k 1 $x
	RPUSH $k $x << LTRIM $k 0 -2
	COPY $k $d REPLACE # of a list
	DUMP $k # of a list
	LSET $k 5 $x
`}, {"SADD $k $m", `
	SCARD $k
	SISMEMBER $k $m
	SMISMEMBER $k [$m]
	SMEMBERS $k
	SRANDMEMBER $k 5
	SSCAN $k 0 COUNT 100
	SINTER $k $o
	SINTERCARD 2 $k $o
	SUNION $k $o
	SDIFF $k $o
	SINTERSTORE $d $k $o
	SUNIONSTORE $d $k $o
	SDIFFSTORE $d $k $o
	SADD $k $x >> SREM $k $x
	SADD $k $x << SREM $k $x
	SADD $k $x << SMOVE $k $o $x >> SREM $o $x
	COPY $k $d REPLACE # of a set
	DUMP $k # of a set
	SADD $k $x << SPOP $k
`}, {"ZADD $k $n $m", `
	ZCARD $k
	ZSCORE $k $m
	ZMSCORE $k [$m]
	ZRANK $k $m
	ZREVRANK $k $m
	ZCOUNT $k 3 $n
	ZRANGE $k 0 99 WITHSCORES
	ZRANGE $k 0 -1 # of all
	ZREVRANGE $k 0 9 WITHSCORES
	ZRANGEBYSCORE $k $n +inf LIMIT 0 10
	ZREVRANGEBYSCORE $k $n -inf LIMIT 0 10
	ZLEXCOUNT $k ($m +
	ZRANGEBYLEX $k ($m + LIMIT 0 10
	ZREVRANGEBYLEX $k ($m - LIMIT 0 10
	ZRANDMEMBER $k 5 WITHSCORES
	ZSCAN $k 0 COUNT 100
	ZINTER 2 $k $o
	ZINTERCARD 2 $k $o
	ZUNION 2 $k $o
	ZDIFF 2 $k $o
	ZINTERSTORE $d 2 $k $o
	ZUNIONSTORE $d 2 $k $o
	ZDIFFSTORE $d 2 $k $o
	ZRANGESTORE $d $k 0 -1
	ZADD $k $n.5 $x >> ZREM $k $x
	ZADD $k $n.5 $x << ZREM $k $x
	ZADD $k 0 $x << ZPOPMIN $k
	ZADD $k 1e9 $x << ZPOPMAX $k
	ZADD $k 0 $x << BZPOPMIN $k 1
	ZADD $k 1e9 $x << BZPOPMAX $k 1
	ZADD $k 0 $x << ZMPOP 1 $k MIN
	ZADD $k 0 $x << BZMPOP 1 1 $k MIN
	ZADD $k 0 $x << ZREMRANGEBYRANK $k 0 0
	ZADD $k -$i $x << ZREMRANGEBYSCORE $k -$i -$i
	ZADD $k 1e9 $x << ZREMRANGEBYLEX $k (new: ($x!
	COPY $k $d REPLACE # of a sorted set
	DUMP $k # of a sorted set
	ZINCRBY $k 2.5 $m
`}, {"GEOADD $k $g $m", `
	GEOPOS $k $m
	GEOHASH $k $m
	GEODIST $k $m element:10000000
	GEOSEARCH $k FROMLONLAT $g BYRADIUS 5 km ASC WITHDIST
	GEOSEARCHSTORE $d $k FROMLONLAT $g BYBOX 5 5 km
	GEORADIUS $k $g 5 km COUNT 10
	GEORADIUS_RO $k $g 5 km WITHCOORD
	GEORADIUSBYMEMBER $k $m 5 km
	GEORADIUSBYMEMBER_RO $k $m 5 km
	GEOADD $k $g $x >> ZREM $k $x
`}, {"PFADD $k $m", `
	PFADD $k $m
	PFCOUNT $k
	PFCOUNT $k $o # of two
	PFMERGE $d $k $o
	PFADD $k $x # of a new element
`}, {"XADD $k 1-* field $m", `
	XLEN $k
	XRANGE $k 1-$n + COUNT 10
	XRANGE $k - + # of all
	XREVRANGE $k 1-$n - COUNT 10
	XREAD COUNT 10 STREAMS $k 1-$n
	XINFO STREAM $k
	XGROUP CREATE $k $x 0 >> XGROUP DESTROY $k $x
	XGROUP CREATE $k $x 0 << XREADGROUP GROUP $x c COUNT 10 STREAMS $k > >> XGROUP DESTROY $k $x
	XGROUP CREATE $k $x 0; XREADGROUP GROUP $x c COUNT 10 STREAMS $k > << XACK $k $x 1-0 1-1 1-2 >> XGROUP DESTROY $k $x
	XGROUP CREATE $k $x 0; XREADGROUP GROUP $x c COUNT 10 STREAMS $k > << XPENDING $k $x - + 10 >> XGROUP DESTROY $k $x
	XGROUP CREATE $k $x 0; XREADGROUP GROUP $x c COUNT 10 STREAMS $k > << XCLAIM $k $x d 0 1-3 >> XGROUP DESTROY $k $x
	XGROUP CREATE $k $x 0; XREADGROUP GROUP $x c COUNT 10 STREAMS $k > << XAUTOCLAIM $k $x d 0 0 >> XGROUP DESTROY $k $x
	XGROUP CREATE $k $x 0; XREADGROUP GROUP $x c COUNT 10 STREAMS $k > << XNACK $k $x FAIL IDS 1 1-3 >> XGROUP DESTROY $k $x
	COPY $k $d REPLACE # of a stream
	DUMP $k # of a stream
	XADD $k $i-$s field $m << XDEL $k $i-$s
	XADD $k $i-$s field $m << XDELEX $k IDS 1 $i-$s
	XGROUP CREATE $k $x $; XADD $k $i-$s field $m; XREADGROUP GROUP $x c COUNT 1 STREAMS $k > << XACKDEL $k $x IDS 1 $i-$s >> XGROUP DESTROY $k $x
	XSETID $k $i-$s
	XADD $k * field $m << XTRIM $k MAXLEN $s
	XADD $k MAXLEN ~ $s * field $m
`}}

// mix is a load as an application makes it. Its connections form teams, with a template for each member.
type mix struct {
	name string
	// fill is as a family's.
	shape shape
	fill  template
	team  []template
}

// The consumer of a stream or a queue sends first, so it has to wait for its producer.
var mixes = []mix{
	{"Session store", shape{keys: 20_000, elements: 8}, "HSET $k $m $m", []template{
		"HGETALL $k; EXPIRE $k 1800; HGET $k $m; HSET $k $m $x; HGETALL $o; EXPIRE $o 1800; HSET $t [$m $x]; DEL $t",
	}},
	{"Cache with expiry", shape{keys: 20_000, elements: 1, bytes: 500}, "SET $k $v EX 9000", []template{
		"GET $k; GET $o; GET $t; SET $t $v PX 100; MGET $k $o $t; GET $k; GET $o; SET $k $v EX 9000",
	}},
	{"Leaderboard", shape{keys: 2, elements: 100_000}, "ZADD $k $n $m", []template{
		"ZINCRBY $k 7 $m; ZREVRANK $k $m; ZSCORE $o $m; ZREVRANGE $k 0 9 WITHSCORES",
	}},
	{"Stream with groups", shape{keys: connections / 2, elements: 1, bytes: 100}, "XGROUP CREATE $k g $ MKSTREAM", []template{
		"XREADGROUP GROUP g c COUNT 1 BLOCK 0 STREAMS $k >; XACK $k g $i-1",
		"XADD $k MAXLEN ~ 1000 $i-1 event $v; XLEN $k",
	}},
	{"Queue", shape{keys: connections / 2, elements: 1, bytes: 200}, "", []template{
		"BLMOVE $k $o RIGHT LEFT 0; LREM $o 1 $x$v",
		"LPUSH $k $x$v; INCR $d",
	}},
}
