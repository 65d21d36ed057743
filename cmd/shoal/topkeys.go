package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"shoal/internal/observe/bigkeys"
	"shoal/internal/operator/topkeys"
)

func (t tool) topKeysCommands() []*cobra.Command {
	return []*cobra.Command{
		rankCommand(t, "hotkeys", "Rank the keys that clients use most", `Rank the keys of the cluster at ADDR by their use in the last 5 to 10 seconds.

The nodes sample their requests all the time, so the answer comes at once. Reads on replicas count.`, topkeys.Nodes.Hot),
		rankCommand(t, "bigkeys", "Rank the keys by memory and by length", `Rank the keys of the cluster at ADDR by memory, and its collections by length.

Each master measures all its keys in the background, while it serves clients.`, topkeys.Nodes.Big),
	}
}

func rankCommand[T fmt.Stringer](t tool, name, short, long string, rank func(topkeys.Nodes, context.Context, int) (T, error)) *cobra.Command {
	var count int
	cmd := &cobra.Command{
		Use: name + " ADDR", Short: short, Args: argCount(1, 1),
		Long: long + "\nIf a node does not answer, it ranks the keys of the others and exits with 1.",
		RunE: t.run(func(ctx context.Context, args []string) error {
			if count < 1 || count > bigkeys.Most {
				return fmt.Errorf("--count must be from 1 to %d", bigkeys.Most)
			}
			nodes, err := topkeys.Find(ctx, t.dialer, args[0])
			if err != nil {
				return err
			}
			ranking, missed := rank(nodes, ctx, count)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if _, err := fmt.Print(ranking); err != nil || missed == nil {
				return err
			}
			return fmt.Errorf("the keys of these nodes are left out:\n%w", missed)
		}),
	}
	cmd.Flags().IntVarP(&count, "count", "n", 10, "how many keys to show")
	return cmd
}
