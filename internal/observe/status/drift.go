package status

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/internal/topology"
)

// PartShared is what tells how the nodes differ in their users and settings.
const PartShared Part = "CLUSTER SHARED"

// ReadShared asks a node how it stands to its cluster's users and settings. Release 0.1.0 does not know the request.
func ReadShared(ctx context.Context, client *redis.Client) (report topology.SharedReport, err error) {
	text, err := client.Do(ctx, "CLUSTER", "SHARED").Text()
	if err != nil {
		return report, err
	}
	return parseShared([]byte(text))
}

func parseShared(text []byte) (report topology.SharedReport, err error) {
	if err = json.Unmarshal(text, &report); report.Format > topology.SharedReportFormat {
		err = fmt.Errorf("its reply to CLUSTER SHARED has format %d: use the tool of the node's release", report.Format)
	}
	return report, err
}

// Compare is Gather, and also fills in each node's Shared.
func Compare(ctx context.Context, dial Dial, seed string, timeout time.Duration) (*Report, error) {
	g := newGathering(dial, seed, timeout)
	report, err := g.cluster(ctx)
	if err == nil {
		g.compare(ctx, report)
	}
	return report, err
}

// compare leaves out the nodes that do not tell.
func (g *gathering) compare(ctx context.Context, report *Report) {
	ctx, cancel := context.WithTimeout(ctx, g.timeout)
	defer cancel()
	var asking sync.WaitGroup
	for _, node := range report.Nodes() {
		if node.Facts == nil || node.Facts.Release == firstRelease || report.Standalone {
			continue
		}
		client := g.dial(g.addressOf(node))
		asking.Go(func() {
			if shared, err := ReadShared(ctx, client); err == nil {
				node.Shared = &shared
			}
		})
	}
	asking.Wait()
}

func (r *Report) upgrading() bool {
	return len(r.matching(saying(func(f *Facts) bool { return f.Release == firstRelease }))) > 0
}

// firstRelease has no PartShared, and would count the request as an error.
const firstRelease = "0.1.0"
