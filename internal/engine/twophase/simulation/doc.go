// Package simulation tests transactions across shards in virtual time. It has only test
// files, and nothing imports it.
//
// The machine, the ledger and the format of its records are the real code. The rest is a
// model: the keys and their locks, the steps of an attempt, the network, the logs, the gate
// and moves. It takes for granted what the simulation in package cluster shows: that only a
// member of the in-sync set is promoted, and only once the old lease has ended.
//
// To replay one seed with its log, or to run many:
//
//	go test ./internal/engine/twophase/simulation -run TestSeeds -v -seed 1234
//	go test ./internal/engine/twophase/simulation -run TestSeeds -v -seeds 1000000 -timeout 0
package simulation
