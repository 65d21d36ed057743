package main

import (
	"context"
	"log"
	"os"
	"strconv"

	"shoal/e2e/internal/proc"
	"shoal/internal/wire/certs/certstest"
)

const (
	tlsRow          = "GET over TLS"
	tlsPipelinedRow = tlsRow + ", pipeline 16"
)

// measureTLS adds the rows of GET over TLS, with a client certificate.
func (r *rig) measureTLS(ctx context.Context, results *table, keys, requests int) error {
	if !r.rows.MatchString(tlsRow) && !r.rows.MatchString(tlsPipelinedRow) {
		return nil
	}
	dir, err := os.MkdirTemp("", "shoal-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	ports, err := proc.ReservePorts(len(r.programs))
	if err != nil {
		return err
	}
	defer ports.Release()
	defer r.stopAll()

	id := certstest.New(certificateFolder(dir)).Issue("bench")
	servers, tlsPorts := make([]*proc.Server, len(r.programs)), map[*proc.Server]string{}
	for i, program := range r.programs {
		port := strconv.Itoa(ports.First + i)
		if servers[i], err = r.startNode(program, append(id.ServerFlags(), "--tls-port", port)...); err != nil {
			return err
		}
		if err := r.fillStrings(ctx, servers[i], keys); err != nil {
			return err
		}
		tlsPorts[servers[i]] = port
	}
	overTLS := func(server *proc.Server) []string { return append(id.ClientFlags(), "-p", tlsPorts[server]) }
	return r.measureSpeeds(ctx, results, servers, []speedRow{
		{tlsRow, atLeast(1), load{command: getCommand, keyspace: keys, requests: requests, options: overTLS}},
		{tlsPipelinedRow, atLeast(1), load{command: getCommand, keyspace: keys, requests: 8 * requests, pipeline: 16, options: overTLS}},
	})
}

// certificateFolder stands in for a test.
type certificateFolder string

func (f certificateFolder) TempDir() string {
	dir, err := os.MkdirTemp(string(f), "")
	if err != nil {
		f.Fatal(err)
	}
	return dir
}

func (certificateFolder) Fatal(args ...any) { log.Fatal(args...) }
