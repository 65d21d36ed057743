//go:build invariants || race

package storage

// invariants turns on checks that are too costly for the request path.
const invariants = true
