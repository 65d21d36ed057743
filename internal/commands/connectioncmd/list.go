package connectioncmd

import (
	"strings"
	"time"

	"shoal/internal/engine"
)

func info(c *engine.Call) error {
	c.UpdateStatus()
	c.Reply.Text(c.Client.Describe(time.Now()) + "\n")
	return nil
}

func (f Family) list(c *engine.Call) error {
	passes, err := f.query(c).Filter()
	if err != nil {
		return err
	}
	c.UpdateStatus()
	now := time.Now()
	var text strings.Builder
	for _, client := range f.matching(passes) {
		text.WriteString(client.Describe(now) + "\n")
	}
	c.Reply.Text(text.String())
	return nil
}
