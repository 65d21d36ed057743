package cluster

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/internal/topology"
)

const sampleScript = "return redis.call('GET', KEYS[1])"

// sampleFacts is what a node said before it left a sample. It is the archive's comment.
type sampleFacts struct {
	Member topology.Member
	Digest string
}

var sampleSettings = []string{"--cluster-enabled", "yes", "--enable-debug-command", "yes"}

func factsOf(t *testing.T, s *proc.Server) sampleFacts {
	t.Helper()
	var report topology.Report
	rig.Check(t, json.Unmarshal([]byte(s.Must(t, "CLUSTER", "TOPOLOGY").Text), &report))
	return sampleFacts{report.Topology.Node(report.Self).Member(), s.Must(t, "DEBUG", "DIGEST").Text}
}

// Each sample is the directory of a cluster's only node, as TestRecordNodeSample left it.
func TestSampleNodesStart(t *testing.T) {
	samples, _ := filepath.Glob("testdata/node-*.zip")
	if len(samples) == 0 {
		t.Fatal("there are no samples")
	}
	for _, sample := range samples {
		for _, appendOnly := range []string{"yes", "no"} {
			t.Run(filepath.Base(sample)+"/appendonly="+appendOnly, func(t *testing.T) {
				t.Parallel()
				archive, err := zip.OpenReader(sample)
				rig.Check(t, err)
				defer archive.Close()
				var want sampleFacts
				rig.Check(t, json.Unmarshal([]byte(archive.Comment), &want))
				s := proc.Prepare(t, proc.Options{Args: append([]string{"--appendonly", appendOnly}, sampleSettings...)})
				rig.Check(t, os.CopyFS(s.Dir, archive))
				if appendOnly == "yes" {
					rig.Check(t, os.Remove(filepath.Join(s.Dir, "dump.rdb")))
				} else {
					want.Member.Incarnation++ // A snapshot cannot vouch for every write.
				}
				rig.Check(t, s.Restart())
				proc.Eventually(t, "it serves", func() error {
					_, err := s.Call("GET", "base:string")
					return err
				})
				if got := factsOf(t, s); got != want {
					t.Errorf("got %+v, want %+v", got, want)
				}
				conn := s.Connect(t)
				for _, part := range []string{"base", "log"} {
					expect(t, conn, "FCALL "+part+" 0", ":1")
					expect(t, conn, "BF.EXISTS "+part+":bloom a", ":1")
					expect(t, conn, "CF.EXISTS "+part+":cuckoo a", ":1")
					expect(t, conn, "EVALSHA "+s.Must(t, "EVAL", "return redis.sha1hex(ARGV[1])", "0", sampleScript+" -- "+part).Text+" 1 base:string", `"text"`)
				}
			})
		}
	}
}

var recordAs = flag.String("record-as", "", "add testdata/node-`NAME`.zip")

func TestRecordNodeSample(t *testing.T) {
	if *recordAs == "" {
		t.Skip("needs -record-as")
	}
	s := rig.Run(t, rig.Options{Masters: 1, Args: sampleSettings}).Nodes[0].Server
	write := func(part string) {
		for _, command := range [][]string{
			{"SET", part + ":string", "text", "PXAT", "32503680000000"},
			{"HSET", part + ":hash", "a", "1"},
			{"RPUSH", part + ":list", "a", "1"},
			{"SADD", part + ":set", "a", "1"},
			{"ZADD", part + ":zset", "1.5", "a"},
			{"PFADD", part + ":hyperloglog", "a"},
			{"XADD", part + ":stream", "1-1", "a", "1"},
			{"XGROUP", "CREATE", part + ":stream", "group", "0"},
			{"XREADGROUP", "GROUP", "group", "consumer", "STREAMS", part + ":stream", ">"},
			{"BF.ADD", part + ":bloom", "a"},
			{"CF.ADD", part + ":cuckoo", "a"},
			{"SCRIPT", "LOAD", sampleScript + " -- " + part},
			{"FUNCTION", "LOAD", "#!lua name=" + part + "\nredis.register_function('" + part + "', function() return 1 end)"},
		} {
			s.Must(t, command...)
		}
	}
	write("base")
	s.Must(t, "BGREWRITEAOF")
	s.AwaitInfo(t, "aof_rewrite_in_progress", "0")
	write("log")
	facts, err := json.Marshal(factsOf(t, s))
	rig.Check(t, err)
	s.Must(t, "SAVE")
	rig.Check(t, s.Terminate())

	file, err := os.Create("testdata/node-" + *recordAs + ".zip")
	rig.Check(t, err)
	archive := zip.NewWriter(file)
	rig.Check(t, errors.Join(archive.SetComment(string(facts)), archive.AddFS(os.DirFS(s.Dir)), archive.Close(), file.Close()))
}
