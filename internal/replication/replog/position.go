// Package replog owns the byte log of a node's writes, and the gate that holds
// a reply until those who must have the log have it. It imports only the
// packages at the bottom of the tree.
package replog

// Position counts the bytes appended to the log since the process started.
// Unlike a replication offset, it never goes back.
type Position int64
