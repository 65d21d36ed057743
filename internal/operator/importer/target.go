package importer

import (
	"context"
	"strings"

	"shoal/internal/operator/exclusive"
	"shoal/internal/operator/replay"
	"shoal/internal/wire/remote"
)

// target is the cluster that is written to, while no other command may.
type target struct {
	writer *replay.Writer
	// firstKeys has, by a command's name in capitals, the argument that is its first key, or 0.
	firstKeys map[string]int
	release   func()
}

// openTarget is given the address of the source, for the key that marks an unfinished import.
func openTarget(ctx context.Context, dialer *remote.Dialer, address, source string) (*target, error) {
	client, err := dialer.Node(ctx, address)
	if err != nil {
		return nil, err
	}
	commands, err := client.Command(ctx).Result()
	if err != nil {
		return nil, remote.Explain(address, err)
	}
	t := &target{firstKeys: map[string]int{}}
	for name, command := range commands {
		t.firstKeys[strings.ToUpper(name)] = int(command.FirstKeyPos)
	}
	if t.release, err = exclusive.Import.Hold(ctx, dialer, address); err != nil {
		return nil, err
	}
	o := replay.Options{Name: exclusive.Import.ClientName(), Receipt: replay.ImportKey + ":{receipt}"}
	o.Marker.Key, o.Marker.Value = replay.ImportKey, source
	if t.writer, err = replay.Open(ctx, dialer, address, o); err != nil {
		t.release()
		return nil, err
	}
	return t, nil
}

func (t *target) close() {
	t.writer.Close()
	t.release()
}

// unfinished returns the source of an import that has begun and not finished, or "".
func (t *target) unfinished(ctx context.Context) (string, error) {
	replies, err := t.writer.Ask(ctx, 0, replay.Command("GET", replay.ImportKey))
	if err != nil {
		return "", err
	}
	return replies[0].Text(), nil
}
