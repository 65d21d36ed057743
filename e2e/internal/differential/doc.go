// Package differential sends the same commands to Shoal and to Valkey, in RESP2
// and in RESP3, and compares each reply and the final data. It then checks that
// every copy of Shoal's data, on a replica or read back from disk, is the same too.
// It imports only the harnesses of processes and clusters, the wire client and slots.
//
// The commands come from a script (RunScript) or from a seeded generator
// (RunGenerator). Each run has fresh servers. With the setting cluster-enabled, each is a
// cluster of one node, and no copies are checked. Otherwise the commands are then sent
// to a proxy in front of three shards, a script's in RESP2 and a generator's in RESP3. See Main.
//
// # Scripts
//
// A script has one command a line. An argument in double quotes may hold blanks
// and Go's escapes, and a line that starts with # is a comment. Replies must be the
// same bytes, unless marks stand before the command:
//
//	@unordered KEYS *             the elements may come in any order
//	@pairs HGETALL h              so may the field-value pairs
//	@random HRANDFIELD h 3        only types and lengths count
//	@any MEMORY USAGE k           only the reply's type counts
//	@seconds TTL k                integers may differ by the time between the servers
//	@millis PTTL k                the same, in milliseconds
//	@approx GEODIST g a b         numbers may differ in the ninth digit
//	@ignore=idle,inactive XINFO … the values of these fields do not count
//
// Errors always count in full. A mark on a command inside MULTI applies to its
// part of EXEC's reply. Other lines steer the run:
//
//	@config name value            start every server with this setting
//	@conn name                    switch to this connection, opening it if it is new
//	@scan 1 SCAN 0 MATCH a*       follow the cursor (argument 1) to its end; may follow @pairs
//	@await :0 EXISTS k            repeat on each server until it gives this reply
//	@differs "-ERR no" LOLWUT 1   a deliberate difference: only Shoal is asked, and must say this
//	@block BLPOP k 0              send, and wait until the connection is blocked
//	@raw "*1\r\n$x\r\n"           send these bytes
//	@receive                      compare the next reply or push message; may follow marks
//	@closed                       both servers must close the connection
//	@compare                      compare the data now
//	@one-node                     the run through the proxy leaves out the lines from here (as the first line, all)
//	@also-proxy                   up to here
//
// Replies in @await and @differs are written as wire.Reply.String renders them.
//
// # Generators
//
// A generator calls the same operations on a Session and takes its choices from the
// session's Dice. A failure prints the seed and the commands that touched the key.
// The test flag -seed replays one seed, and -seeds runs more of them.
package differential
