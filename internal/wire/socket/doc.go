// Package socket moves bytes through non-blocking sockets at the least cost. It
// imports nothing from the rest of Shoal.
package socket
