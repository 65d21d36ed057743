// Package version names this release. It imports nothing else of Shoal.
package version

const (
	// Shoal is the version of this program.
	Shoal = "0.2.0"
	// Redis is the version shown to clients, which choose their commands by it.
	Redis = "7.4.0"
)
