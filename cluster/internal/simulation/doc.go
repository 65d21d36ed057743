// Package simulation tests the shard protocol and migrations in virtual time. It has
// only test files, and nothing imports it.
//
// The topology, both machines, the acknowledgement counting and the reply gate
// are the real code. The network, the disks, the streams and raft are
// models; that of raft commits any proposal that reaches a majority, at any later
// time, any number of times, and tells each node whenever it likes.
//
// To replay one seed with its log, or to run many:
//
//	go test ./cluster/internal/simulation -run TestSeeds -v -seed 1234
//	go test ./cluster/internal/simulation -run MigrationSeeds -v -seed 1234
//	go test ./cluster/internal/simulation -run Seeds -v -seeds 100000 -timeout 0
package simulation
