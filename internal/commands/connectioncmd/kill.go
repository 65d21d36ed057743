package connectioncmd

import (
	"errors"

	"shoal/internal/engine"
	"shoal/internal/wire/resp"
)

func (f Family) kill(c *engine.Call) error {
	c.UpdateStatus()
	q := f.query(c)
	passes, err := q.Filter()
	if err != nil {
		return err
	}
	return q.ReplyToKill(c.Reply, f.closeAll(c, passes))
}

// ReplyToKill says how many clients were closed.
func (q Query) ReplyToKill(w *resp.Writer, closed int) error {
	switch {
	case !q.ByAddress():
		w.Count(closed)
	case closed == 0:
		return errors.New("No such client")
	default:
		w.OK()
	}
	return nil
}

// closeAll closes the matching clients, and the caller only after its reply.
func (f Family) closeAll(c *engine.Call, passes Filter) int {
	found := f.matching(passes)
	for _, client := range found {
		if client == c.Client {
			c.Hangup()
		} else {
			client.Kill()
		}
	}
	return len(found)
}
