package proxy

import (
	"crypto/sha1" //nolint:gosec // it names scripts
	"encoding/hex"
	"hash/maphash"
	"strings"

	"shoal/internal/wire/resp"
)

// A server knows a script by its digest once it has run it, and some libraries count on that
// inside pipelines. Only one shard has run it, so the others load it when its digest is first used.

const (
	// A loop keeps that many scripts, of that size in all, and then starts afresh.
	maxScripts     = 4096
	maxScriptBytes = 16 << 20
)

// scripts are those that a loop's clients have sent whole.
type scripts struct {
	seen map[uint64]bool
	// unshared has those that some shard may lack, by digest.
	unshared map[string]string
	size     int
}

// scriptID stands for the text, the digest or the name by which a script is called.
func (l *loop) scriptID(name []byte) uint64 { return maphash.Bytes(l.seed, name) }

// rememberScript takes the text of a script that is about to be sent.
func (l *loop) rememberScript(text []byte) {
	s, id := &l.scripts, l.scriptID(text)
	if s.seen[id] || len(text) > maxScriptBytes {
		return
	}
	if s.seen == nil || len(s.seen) == maxScripts || s.size+len(text) > maxScriptBytes {
		*s = scripts{seen: map[uint64]bool{}, unshared: map[string]string{}}
	}
	digest := sha1.Sum(text) //nolint:gosec // as above
	s.seen[id], s.unshared[hex.EncodeToString(digest[:])], s.size = true, string(text), s.size+len(text)
}

// forgetScripts follows SCRIPT FLUSH.
func (l *loop) forgetScripts() {
	l.scripts = scripts{}
	for _, other := range l.proxy.loops {
		if other != l {
			other.Post(func() { other.scripts = scripts{} })
		}
	}
}

// shareScripts has every shard load those scripts, and reports whether they already have.
func (c *client) shareScripts(digests [][]byte) bool {
	s := &c.loop.scripts
	for _, digest := range digests {
		name := strings.ToLower(string(digest))
		text, unshared := s.unshared[name]
		if !unshared {
			continue
		}
		var parts []*request
		for _, slot := range c.loop.routes.Samples() {
			parts = append(parts, c.request(resp.AppendCommand(nil, "SCRIPT", "LOAD", text), slot, keyless))
		}
		if len(parts) == 0 {
			break
		}
		if c.queue.size == 0 {
			// A shard that refuses answers NOSCRIPT later, on which clients send the text.
			c.gather(func(*join) { delete(s.unshared, name) }, parts...)
		}
		return false
	}
	return true
}

// prepareScripts reports false if a request must wait until the shards have the scripts that it names.
func (c *client) prepareScripts(v *verb, args [][]byte) bool {
	switch l := c.loop; {
	case v.byDigest && len(l.scripts.unshared) > 0 && v.spec.Parent() != nil:
		return c.shareScripts(args[v.scriptAt:])
	case v.byDigest && len(l.scripts.unshared) > 0:
		return c.shareScripts(args[v.scriptAt:][:1])
	case !v.byDigest && (v.spec.Parent() == nil || c.transaction != nil):
		l.rememberScript(args[v.scriptAt])
	}
	return true
}

// scriptArgument returns where a command has a script or its digest, or 0.
func scriptArgument(command string) (at int, digest bool) {
	switch command {
	case "eval", "eval_ro":
		return 1, false
	case "evalsha", "evalsha_ro":
		return 1, true
	case "script|load": // which in a transaction comes too late for the EVALSHA after it
		return 2, false
	case "script|exists", "script|show":
		return 2, true
	}
	return 0, false
}
