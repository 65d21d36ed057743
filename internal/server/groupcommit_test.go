package server

import (
	"testing"

	"shoal/internal/config"
)

func TestALoopThatWaitsForAnFsyncStillServesReads(t *testing.T) {
	f := serve(t, func(s *config.Settings) { s.IOThreads, s.AppendOnly, s.AppendFsync = 1, true, config.FsyncAlways })
	f.Log.KeepBacklog(true)
	file, writer, reader := f.Gate.Hold(0), f.dial(""), f.dial("")
	for write := range int64(20) {
		writer.send("PUT a 1\r\n")
		f.await("it is logged", func() bool { return f.Changes() == write+1 })
		if write%10 == 9 { // by when the loop waits
			reader.send("READ b\r\n").expect("+\r\n")
		}
		file.Advance(f.Log.End())
		writer.expect("+OK\r\n")
	}
	writer.send("PUT a 2\r\n")
	f.await("it is logged", func() bool { return f.Changes() == 21 })
	f.Gate.Abandon()
	file.Release()
	writer.expectClosed()
}
