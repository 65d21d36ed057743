package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"shoal/internal/observe/activity"
	"shoal/internal/observe/status"
)

func (t tool) statusCommand() *cobra.Command {
	var asJSON bool
	var timeout time.Duration
	var cmd *cobra.Command
	cmd = &cobra.Command{
		Use:   "status ADDR",
		Short: "Show the nodes, the open moves and the risks",
		Long: `Show the cluster of the node at ADDR: its nodes, its open moves and its risks.

It exits with 1 if a risk is critical or a warning. A notice leaves it healthy.`,
		Args: argCount(1, 1),
		RunE: t.run(func(ctx context.Context, args []string) error {
			if timeout <= 0 {
				return errors.New("--timeout must be more than 0, such as 2s")
			}
			t.dialer.Name = activity.WatcherName
			if _, err := t.dialer.Node(ctx, args[0]); err != nil {
				return err
			}
			write := t.writeStatus
			if asJSON {
				write = t.writeStatusJSON
			}
			healthy, err := write(ctx, args[0], timeout, t.accessOptions(cmd))
			if err == nil && !healthy {
				return errors.New("the cluster is unhealthy")
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "write the report as JSON, with all else that the dashboard shows")
	cmd.Flags().DurationVar(&timeout, "timeout", status.DefaultTimeout, "how long each node has to answer")
	return cmd
}

// accessOptions returns the options by which a command reached the nodes. valkey-cli spells them alike.
func (t tool) accessOptions(cmd *cobra.Command) (options []string) {
	if t.dialer.TLS != nil {
		options = append(options, "--tls")
	}
	cmd.InheritedFlags().VisitAll(func(flag *pflag.Flag) {
		switch value := flag.Value.String(); {
		case !flag.Changed || flag.Name == "tls":
		case flag.Value.Type() != "bool":
			options = append(options, "--"+flag.Name, value)
		case value == "true":
			options = append(options, "--"+flag.Name)
		}
	})
	return options
}

func (t tool) writeStatus(ctx context.Context, seed string, timeout time.Duration, options []string) (healthy bool, err error) {
	report, err := status.Compare(ctx, t.dialer.Client, seed, timeout)
	if err != nil {
		return false, err
	}
	assessment := status.Assess(report)
	assessment.AddOptions(options)
	_, err = fmt.Print(assessment)
	return assessment.Healthy, err
}

func (t tool) writeStatusJSON(ctx context.Context, seed string, timeout time.Duration, options []string) (healthy bool, err error) {
	seen, err := status.Observer{Dial: t.dialer.Client, Timeout: timeout}.Observe(ctx, seed)
	if err != nil {
		return false, err
	}
	seen.AddOptions(options)
	out := json.NewEncoder(os.Stdout)
	out.SetIndent("", "  ")
	return seen.Healthy, out.Encode(seen)
}
