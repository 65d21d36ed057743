package proxy

import (
	"strings"
	"time"

	"shoal/internal/wire/resp"
)

// mode is the options of HELLO by which a link tells a node how to treat it.
type mode string

const (
	localMode mode = "SHARED"
	// referMode has a request on several slots undone and refused, and spanMode has it run.
	referMode mode = "SHARED REFER"
	spanMode  mode = "SHARED SPAN"
	// fenceMode has the node, once it has refused a request, refuse all that follow until the next HELLO.
	fenceMode mode = "SHARED REFER FENCE"
)

// waryFor is how long a link does without its fence after a refusal. A fence turns away other
// clients' requests too, so while refusals are common each client sends one request at a time.
const waryFor = 100 * time.Millisecond

// nobody is the client of a link's own requests.
var nobody = &client{closed: true}

func (k *link) wantedMode() mode {
	switch l := k.loop; {
	case k.lane == spanLane:
		return spanMode
	case !l.routes.Spans, k.lane != masterLane && !k.lane.aside():
		return localMode
	case k.lane == masterLane && l.Now >= k.waryUntil:
		return fenceMode
	}
	return referMode
}

// keepsOrder reports whether a client may have several requests on the link.
func (k *link) keepsOrder() bool {
	return k.mode == fenceMode || k.lane == masterLane && !k.loop.routes.Spans
}

// hello returns a HELLO that puts the link in the mode that it should have.
func (k *link) hello(options ...string) []string {
	args := []string{"HELLO", "2"}
	if k.identity.resp3 || k.lane == cacheLane || k.lane == feedLane {
		args[1] = "3"
	}
	k.mode, k.modeFrom = k.wantedMode(), k.written
	return append(append(args, options...), strings.Fields(string(k.mode))...)
}

// adjust changes the mode of a link for the requests that follow, if it should have another.
func (k *link) adjust() {
	if !k.ready || k.shut || k.mode == k.wantedMode() {
		return
	}
	k.write(resp.AppendCommand(nil, k.hello()...))
	k.expect(&request{client: nobody})
	k.loop.era++
}

// noteRefusal lifts the fence that a node has lowered in refusing a request.
func (k *link) noteRefusal(r *request) {
	if k.mode == fenceMode && r.end > k.modeFrom {
		k.fencedTo = k.written
	}
	k.waryUntil = k.loop.Now + waryFor
	k.adjust()
}
