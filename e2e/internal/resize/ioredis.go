package resize

import (
	_ "embed" // for the script
	"strconv"

	"shoal/e2e/internal/nodejs"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/traffic"
)

//go:embed ioredis.js
var ioredisScript string

// Installed returns an error if Node.js or ioredis is missing.
func Installed() error { return nodejs.Installed("ioredis") }

func startIoredis(seed *rig.Node) (*nodejs.Program[traffic.Felt], error) {
	if err := Installed(); err != nil {
		return nil, err
	}
	return nodejs.Start[traffic.Felt](ioredisScript, seed.Host, strconv.Itoa(seed.Port),
		strconv.Itoa(writerCount), strconv.FormatInt(pace.Milliseconds(), 10), strconv.Itoa(lastWrites))
}
