package engine

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"shoal/internal/config"
	"shoal/internal/engine/admission"
	"shoal/internal/engine/clients"
	"shoal/internal/observe/activity"
	"shoal/slots"
)

// Reading the clock twice would add a fifth to a GET. So a command that is
// brief by its nature is timed only if it is sampled, or turns out to be large.
const (
	largeArgs    = 64
	largeRequest = 64 << 10
	largeReply   = 256 << 10
	// finestUntimed is the lowest threshold of the slow log that leaves any command untimed.
	finestUntimed = time.Millisecond
	// maxHotKeys is how many keys of one sampled request are counted. They stand for the rest.
	maxHotKeys = 16
)

// isBrief reports whether a small request with a small reply cannot take long.
// XADD may trim any number of entries, and PUBLISH reach any number of clients.
func (s *Spec) isBrief() bool {
	switch s.Group {
	case Streams:
		return s.Name == "XLEN" || s.Name == "XACK"
	case Messaging:
		return false
	case Server:
		return s.Name == "TIME"
	default:
		return s.Flags&Fast != 0 || slices.Contains([]string{"SET", "SETEX", "PSETEX", "MSET", "DEL"}, s.Name)
	}
}

// measuring is a worker's share of the engine's Activity. Its times count from that one's Origin.
type measuring struct {
	activity.Meter
	// everything means that each command of this round is timed.
	everything bool
	// unseen means that the worker loads a file or a move, whose records nobody has sent as commands.
	unseen bool
	// round is the time of the round, and clocked the worker's last look at the clock.
	round, clocked time.Duration
	keys           [][]byte
}

func (w *Worker) beginMeasuring(settings *config.Settings) {
	m := &w.meter
	m.round = w.now.Sub(w.port.Activity.Origin)
	m.clocked = m.round
	m.Wake(m.round)
	m.everything = settings.SlowlogThreshold >= 0 && settings.SlowlogThreshold < finestUntimed ||
		settings.LargeRequest >= 0 && settings.LargeRequest <= largeRequest || settings.LargeReply >= 0 && settings.LargeReply <= largeReply ||
		settings.ClusterSlotStats && settings.ClusterEnabled || w.port.Clients.Monitors.Any()
}

// join is beginMeasuring for a coroutine's worker, which shares its loop's round.
func (m *measuring) join(loop *measuring) {
	m.everything, m.round, m.clocked = loop.everything, loop.round, loop.round
	m.Wake(m.round)
}

// hide gives the worker's counts to a record that nobody reads, which spares each command a test.
func (m *measuring) hide() { m.Meter, m.unseen = activity.New().NewMeter(), true }

func (w *Worker) clock() time.Duration {
	w.meter.clocked = time.Since(w.port.Activity.Origin)
	return w.meter.clocked
}

// large reports whether even a brief command may take long over the request.
func (r *Request) large() bool {
	return len(r.Args) > largeArgs || len(r.Raw) > largeRequest || r.Raw == nil && r.size() > largeRequest
}

// size returns about how many bytes the request had on the wire.
func (r *Request) size() int {
	if r.Raw != nil {
		return len(r.Raw)
	}
	const perArg, header = len("$1\r\n\r\n"), len("*1\r\n")
	size := header
	for _, arg := range r.Args {
		size += perArg + len(arg)
	}
	return size
}

// runTimed calls a handler between two looks at the clock.
func (w *Worker) runTimed(r *Request, sampled bool) error {
	call, m := &w.call, &w.meter
	if r.spec.Group == Server { // It may report or reset the counts of this round.
		if m.Flush(m.round); w.coroutine != nil {
			w.coroutine.worker.meter.Flush(m.round)
		}
	}
	shown := m.everything && !call.Woken()
	if shown && r.spec.Flags&Script != 0 {
		w.showMonitors(r) // before the commands that it runs
	}
	mark, start := len(call.Reply.Buf), w.clock()
	err := r.spec.Run(call)
	if err == ErrLeaveLoop { //nolint:errorlint // it is never wrapped
		return err
	}
	took, reply := w.clock()-start, call.Reply.Buf[min(mark, len(call.Reply.Buf)):]
	if shown && r.spec.Flags&Script == 0 {
		w.showMonitors(r)
	}

	weight, replied := int64(1), len(reply)+w.lentSize()
	if sampled {
		standsFor := m.Sample(m.clocked)
		w.sampleKeys(r, replied, standsFor)
		if r.spec.brief && !m.everything && !r.large() && replied <= largeReply {
			weight = standsFor
		}
	}
	if err == errBlocked { //nolint:errorlint // Block's error is never wrapped
		return err
	}
	w.timed(r, took, weight)
	w.sized(r, replied)
	if call.Settings.ClusterSlotStats && w.chargesSlot(r) {
		w.port.Activity.Slots.Add(w.plan.slots[0], activity.SlotLoad{Time: took, BytesIn: int64(r.size()), BytesOut: int64(replied)})
	}
	if err == nil && len(reply) > 0 && reply[0] == '-' && !call.inScript { // as a script's may be
		line, _, _ := bytes.Cut(reply[1:], []byte("\r"))
		m.Failed(r.spec.id)
		w.countError(string(line))
	}
	return err
}

// chargesSlot counts a transaction by its commands, and a script as a whole.
func (w *Worker) chargesSlot(r *Request) bool {
	return len(w.plan.slots) == 1 && w.call.Settings.ClusterEnabled && !w.call.inScript && !w.replaying && r.spec.Name != "EXEC"
}

// timeLate accounts for an untimed command whose reply was large. It is charged
// with the time since the last look at the clock, which includes the round's
// commands since the last sample. In a script that time could be the script's own.
func (w *Worker) timeLate(r *Request, replied int) {
	w.sized(r, replied)
	if since := w.meter.clocked; !w.call.inScript && w.task == nil {
		w.timed(r, w.clock()-since, 1)
	}
}

func (w *Worker) timed(r *Request, took time.Duration, weight int64) {
	a, settings, flags := w.port.Activity, w.call.Settings, r.spec.Flags
	w.meter.Timed(r.spec.id, took, weight)
	// One that only waits, as WAIT does or CLUSTER INFO for the voters, keeps nobody else waiting.
	if w.meter.unseen || flags&SkipSlowlog != 0 || flags&OffLoop != 0 && (flags&Blocking != 0 || r.spec.Group == Cluster) {
		return
	}
	if flags&Fast != 0 {
		a.Spikes.Note(activity.FastEvent, took, settings.LatencyThreshold)
	} else {
		a.Spikes.Note(activity.SlowEvent, took, settings.LatencyThreshold)
	}
	if settings.SlowlogThreshold >= 0 && took >= settings.SlowlogThreshold {
		w.record(&a.Slow, r, took.Microseconds(), settings.SlowlogMaxLen)
	}
}

// sized records a large request, or a large reply. A script's commands cross no network.
func (w *Worker) sized(r *Request, replied int) {
	if r.spec.Flags&SkipSlowlog != 0 || w.call.inScript || w.replaying {
		return
	}
	a, settings := w.port.Activity, w.call.Settings
	if size := r.size(); settings.LargeRequest >= 0 && size >= settings.LargeRequest {
		w.record(&a.LargeRequests, r, int64(size), settings.LargeRequestsMaxLen)
	}
	if settings.LargeReply >= 0 && replied >= settings.LargeReply {
		w.record(&a.LargeReplies, r, int64(replied), settings.LargeRepliesMaxLen)
	}
}

func (w *Worker) record(log *activity.CommandLog, r *Request, amount int64, maxLen int) {
	status := w.call.Client.Status()
	if status.Name == activity.WatcherName && (activity.IsWatching(r.spec.Name) || r.spec.parent != nil && activity.IsWatching(r.spec.parent.Name)) {
		return
	}
	log.Add(activity.LoggedCommand{
		At: time.Now(), Amount: amount, Args: activity.Abridge(r.shown()),
		Client: w.peer(status, "%s:0"), ClientName: status.Name,
	}, maxLen)
}

// shown returns the arguments as others may see them: a renamed command's name is a secret too.
func (r *Request) shown() [][]byte { return r.spec.undisguise(r.spec.Redact(r.Args)) }

// sampleKeys counts the keys of a client's request. A script's are counted by its commands.
func (w *Worker) sampleKeys(r *Request, replied int, weight int64) {
	if w.replaying || r.spec.Flags&Script != 0 || r.spec.Flags&(ReadOnly|Write|MayWrite) == 0 || w.call.Woken() {
		return
	}
	m := &w.meter
	if m.keys = r.spec.AppendKeys(m.keys[:0], r.Args); len(m.keys) == 0 {
		return
	}
	stride := (len(m.keys) + maxHotKeys - 1) / maxHotKeys
	access := activity.Access{DB: w.tx.DB, Write: r.spec.Flags&Write != 0, Bytes: (r.size() + replied) / len(m.keys), Weight: weight * int64(stride)}
	for i := rand.IntN(stride); i < len(m.keys); i += stride {
		access.Key = m.keys[i]
		w.port.Activity.Hot.Record(access, w.now)
	}
	if clear(m.keys); stride > 1 {
		m.keys = nil
	}
}

func (w *Worker) countError(text string) {
	w.errors++
	w.meter.Error(text)
}

// countBatched counts requests that a Batch runs as one, and so are not timed.
func (w *Worker) countBatched(requests []Request) {
	for i := range requests {
		w.commands++
		w.meter.Called(requests[i].spec.id)
	}
}

// countGivenUp counts a command whose wait has ended with no further attempt, and its error, if any.
func (t *Task) countGivenUp(errorText string) {
	w := t.port.spareWorker()
	defer t.port.spare.Put(w)
	w.Begin()
	w.commands++
	if w.meter.Called(t.request.spec.id); errorText != "" {
		w.meter.Failed(t.request.spec.id)
		w.countError(errorText)
	}
	w.Finish()
}

// forgetSlotLoads drops the load of the slots that have left this node's shard.
func (e *Engine) forgetSlotLoads(old, next *admission.State) {
	if routes := next.Routes; routes != nil && routes != old.Routes {
		e.Activity.Slots.Forget(func(slot slots.Slot) bool {
			status := routes.Slots[slot].Status
			return !status.Serves() && status != admission.Held && status != admission.Replicated
		})
	}
}

// showMonitors leaves out what Redis does: the commands of administrators.
func (w *Worker) showMonitors(r *Request) {
	switch monitors := &w.port.Clients.Monitors; {
	case !monitors.Any() || r.spec.Flags&Admin != 0 || w.importing:
	case w.call.inScript:
		monitors.Show(w.tx.DB, "lua", r.shown())
	default:
		monitors.Show(w.tx.DB, w.peer(w.call.Client.Status(), "unix:%s"), r.shown())
	}
}

// peer names where the present command came from. Clients split that at a colon.
func (w *Worker) peer(status clients.Status, socketFormat string) string {
	switch {
	case w.replaying:
		return "master:0"
	case status.UnixSocket != "":
		return fmt.Sprintf(socketFormat, lineBreaks.Replace(status.UnixSocket))
	}
	return w.call.Client.Remote.String()
}
