package rdb

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"shoal/internal/config"
	"shoal/internal/data"
	"shoal/internal/data/stream"
	"shoal/internal/data/value"
	"shoal/storage"
)

const year3000 = 32503680000000

func hasDeadline(v value.Value) bool { return data.Of(value.Hash).Expiry.Next(v, 0) == year3000 }

func isPlainHash(v value.Value) bool { return v.Type == value.Hash && v.Form != value.Extended }

func hasReceiptAndReleased(v value.Value) bool {
	s := stream.Of(v)
	id, _ := s.Recall([]byte("producer"), []byte("message"), 0)
	d := s.Group([]byte("workers")).Pending.Last()
	return id.Millis == year3000 && s.Producers().Window == stream.Window{Seconds: 500, Size: 7} && d.Owner == nil
}

// A digest leaves out all that the newer forms add.
func TestSamplesOfTheNewerForms(t *testing.T) {
	for sample, c := range map[string]struct {
		read, written string
		holds         func(value.Value) bool
	}{
		"shoal/field-expiry":         {"REDIS0012", "REDIS0012", hasDeadline},
		"shoal/field-expiry-valkey":  {"VALKEY080", "REDIS0012", hasDeadline},
		"redis-8.8/field-expiry":     {"REDIS0014", "REDIS0012", hasDeadline},
		"valkey-9.1/field-expiry":    {"VALKEY080", "REDIS0012", hasDeadline},
		"shoal/persisted":            {"REDIS0011", "REDIS0011", isPlainHash},
		"redis-8.8/persisted":        {"REDIS0014", "REDIS0011", isPlainHash},
		"valkey-9.1/persisted":       {"VALKEY080", "REDIS0011", isPlainHash},
		"shoal/extended-streams":     {"REDIS0014", "REDIS0014", hasReceiptAndReleased},
		"redis-8.8/extended-streams": {"REDIS0014", "REDIS0014", hasReceiptAndReleased},
	} {
		file := must(os.ReadFile("testdata/" + sample + ".rdb"))
		for _, magic := range []string{c.read, c.written} {
			keys := newKeyspace(t)
			if must(load(t, keys, file)).Keys == 0 || !bytes.HasPrefix(file, []byte(magic)) {
				t.Errorf("%s is empty, or is %.9s and not %s", sample, file, magic)
			}
			visitAll(keys.NewTx(), func(r storage.Record) {
				if !c.holds(r.Value) {
					t.Errorf("%s as %s: %q has changed", sample, magic, r.Key)
				}
			})
			file = saved(t, keys, SaveOptions{})
		}
	}
}

func TestAFileThatLosesDataHasNoOrigin(t *testing.T) {
	origin := Origin{strings.Repeat("0a", 20), 7}
	for _, c := range []struct {
		sample   string
		lossless bool
		magic    string
		origin   Origin
	}{
		{"field-expiry", false, "VALKEY080", origin},
		{"field-expiry", true, "VALKEY080", origin},
		{"extended-streams", false, "VALKEY080", Origin{}},
		{"extended-streams", true, "REDIS0014", origin},
	} {
		keys := newKeyspace(t)
		must(load(t, keys, must(os.ReadFile("testdata/shoal/"+c.sample+".rdb"))))
		file := saved(t, keys, SaveOptions{Origin: origin, StreamDB: 3, Format: config.ValkeyRDB, Lossless: c.lossless})
		if got := must(load(t, newKeyspace(t), file)); got.Origin != c.origin || got.StreamDB != 3 || !bytes.HasPrefix(file, []byte(c.magic)) {
			t.Errorf("%+v: got %.9s with %+v", c, file, got)
		}
	}
}
