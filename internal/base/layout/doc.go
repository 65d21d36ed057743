// Package layout has no code. Its tests hold the other packages to their import
// order.
package layout
