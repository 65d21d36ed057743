package migration

import (
	"strconv"
	"sync"
	"testing"
	"time"

	"shoal/slots"
)

// BenchmarkTransfer moves 250,000 strings and a hash of a million fields to a
// target with a replica, while a client writes to that hash every millisecond.
func BenchmarkTransfer(b *testing.B) {
	source := newNode(b)
	source.fillHash("{b}hash", 1_000_000)
	for i, keys := 0, 0; keys < 250_000; i++ {
		if key := "key:" + strconv.Itoa(i); slots.Of([]byte(key)) <= moving[0].Last {
			source.client.Do("SET", key, "a value of thirty-two bytes or so")
			keys++
		}
	}
	var worst, stalls, paused time.Duration
	for b.Loop() {
		b.StopTimer()
		target := newNode(b)
		target.addReplica()
		b.StartTimer()

		transfer, outcome := start(source, target, ample)
		var writer sync.WaitGroup
		var stall time.Duration
		writer.Go(func() {
			for ; !isClosed(transfer.CaughtUp()) && !isClosed(transfer.Done()); time.Sleep(time.Millisecond) {
				began := time.Now()
				source.client.Do("HINCRBY", "{b}hash", "count", "1")
				stall = max(stall, time.Since(began))
			}
		})
		writer.Wait()
		began := time.Now()
		finish(b, transfer, outcome)
		worst, stalls, paused = max(worst, stall), stalls+stall, paused+time.Since(began)
	}
	b.ReportMetric(worst.Seconds()*1000, "worst-stall-ms")
	b.ReportMetric(stalls.Seconds()*1000/float64(b.N), "stall-ms/op")
	b.ReportMetric(paused.Seconds()*1000/float64(b.N), "paused-ms/op")
}
