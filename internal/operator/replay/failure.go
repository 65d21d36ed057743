package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/internal/base/pulse"
	"shoal/internal/wire/remote"
	"shoal/internal/wire/resp"
)

const (
	// patience is how long a part of the cluster may refuse or not answer.
	patience = 2 * time.Minute
	// The pause between two attempts doubles from the first to the longest.
	firstPause   = 10 * time.Millisecond
	longestPause = 500 * time.Millisecond
)

// Why a batch has had no effect, and would have none if it were sent again.
var (
	// ErrDiverged means that a write failed, or that the batch is beyond the limits of a transaction.
	ErrDiverged = errors.New("the cluster cannot do as its source did")
	// ErrOvertaken means that the receipt is not as this Writer left it.
	ErrOvertaken = errors.New("the cluster has lost writes that it had acknowledged, or something else is writing to it")
)

// HasCode reports whether err holds a server's error reply with one of the codes.
func HasCode(err error, codes ...string) bool {
	code, _, _ := strings.Cut(replyIn(err), " ")
	return slices.Contains(codes, code)
}

func replyIn(err error) string {
	if reply, ok := errors.AsType[redis.Error](err); ok {
		return reply.Error()
	}
	refusal, _ := errors.AsType[resp.ErrorReply](err)
	return string(refusal)
}

// IsFenced reports whether err says that the Writer's term is over.
func IsFenced(err error) bool { return HasCode(err, "FENCED") }

func explain(home string, err error) error {
	switch reply := replyIn(err); {
	case HasCode(err, "DIVERGED"), strings.HasSuffix(reply, "and was undone"):
		return fmt.Errorf("%w: %w", ErrDiverged, err)
	case strings.HasPrefix(reply, "ERR unknown subcommand 'REPLAY'"):
		return fmt.Errorf("%s runs a release that is too old for this: upgrade every node of its cluster first (%w)", home, err)
	}
	return remote.Explain(home, err)
}

// MayPass reports whether a failure of the Writer, or of its Loader, is worth another try.
func (w *Writer) MayPass(err error) bool {
	switch reply := replyIn(err); {
	case errors.Is(err, ErrOvertaken), strings.Contains(reply, "against a standby"):
		return false
	case HasCode(err, "OOM", "MISCONF"):
		return w.options.Waiting != nil
	default:
		return reply == "" || HasCode(err, "MOVED", "ASK", "TRYAGAIN", "CLUSTERDOWN", "LOADING", "READONLY", "MASTERDOWN", "NOREPLICAS", "BUSY")
	}
}

// insist repeats an attempt until it succeeds, or fails for good.
func (w *Writer) insist(ctx context.Context, attempt func() error) error {
	var deadline time.Time // set by the first failure, since an attempt may be long
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		switch err := attempt(); {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.As(err, new(final)), !w.MayPass(err):
			return err
		case w.options.Waiting != nil:
			w.options.Waiting(err)
		case deadline.IsZero():
			deadline = time.Now().Add(patience)
		case time.Now().After(deadline):
			return fmt.Errorf("a part of the cluster has not served for %v: %w", patience, err)
		}
		if pulse.Sleep(ctx, pause) != nil {
			return context.Cause(ctx)
		}
		_ = w.cluster.Refresh(ctx) // The next one asks another node.
	}
}

// final is a failure that insist does not try to outlast.
type final struct{ error }

func (f final) Unwrap() error { return f.error }
