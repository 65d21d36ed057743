package persistence_test

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

// The directories in testdata were left by the servers that they are named for,
// after TestRecordSample. All hold the same data.
const sampleDigest = "352eb95ff0a15f4806f0e577885e05260da405b3"

func TestSampleDirectoriesLoad(t *testing.T) {
	samples, err := filepath.Glob("testdata/*")
	if rig.Check(t, err); len(samples) == 0 {
		t.Fatal("there are no samples")
	}
	for _, sample := range samples {
		for _, appendOnly := range []string{"yes", "no"} {
			t.Run(filepath.Base(sample)+"/appendonly="+appendOnly, func(t *testing.T) {
				s := prepare(t, proc.Shoal, "--appendonly", appendOnly)
				rig.Check(t, os.CopyFS(s.Dir, os.DirFS(sample)))
				if appendOnly == "yes" {
					rig.Check(t, os.Remove(filepath.Join(s.Dir, "dump.rdb")))
				}
				rig.Check(t, s.Restart())
				wantDigest(t, s, sampleDigest)
			})
		}
	}
}

var (
	recordAs = flag.String("record-as", "", "add a sample with this `name` to testdata")
	recordOf = flag.String("record-of", string(proc.Shoal), "the `program` that leaves the sample")
)

func TestRecordSample(t *testing.T) {
	if *recordAs == "" {
		t.Skip("needs -record-as")
	}
	s := proc.Run(t, proc.Options{Program: proc.Program(*recordOf), Args: []string{"--appendonly", "yes"}})
	const year3000 = "32503680000000"
	s.Must(t, "MSET", "number", "12345", "text", "in the base", "doomed", "1")
	s.Must(t, "SETRANGE", "compressed", "1000", "x")
	s.Must(t, "BGREWRITEAOF")
	s.AwaitInfo(t, "aof_rewrite_in_progress", "0")
	_, err := s.Connect(t).Pipeline([][]string{
		{"SET", "lasting", "1", "PXAT", year3000}, {"PEXPIREAT", "text", year3000}, {"INCRBYFLOAT", "number", "0.5"},
		{"MULTI"}, {"DEL", "doomed"}, {"APPEND", "text", "\r\nand after it"}, {"EXEC"},
	})
	rig.Check(t, err)
	shutDown(t, s, "SAVE")
	rig.Check(t, os.CopyFS(filepath.Join("testdata", *recordAs), os.DirFS(s.Dir)))
}
