package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rita-host/rita-host/host"
)

const historyLength = 10

// histories times the read of one entity's events in larger and larger stores.
func histories(f *fixture) {
	heading("Store", "An entity's events are", "First read", "Median", "99th percentile", "Goal")
	for _, size := range []int{100_000, 1_000_000} {
		// An entity has an event in each span, so that a read needs that many of the server's files.
		for _, span := range []int{1000, size / historyLength} {
			server := f.startServers(1)
			store := must(host.OpenStore(f.ctx, server.js, host.StoreConfig{Name: "history", Logger: f.logger}))
			for start := 0; start < size; start += 10_000 {
				events := make([]*host.Event, 10_000)
				for i := range events {
					n := start + i
					events[i] = orderEvent()
					events[i].ID, events[i].Entity, events[i].Type = "", fmt.Sprint("order.", n/(span*historyLength)*span+n%span), fmt.Sprint("step-", n/span%historyLength)
				}
				must(store.Append(f.ctx, events...))
			}
			time.Sleep(15 * time.Second) // The server drops what it has cached after 10 seconds.
			times := make([]time.Duration, 500)
			for i := range times {
				times[i] = readHistory(f, store, fmt.Sprint("order.", rand.IntN(size/historyLength)), uint64(size)+1)
			}
			first := times[0]
			slices.Sort(times)
			median := times[len(times)/2]
			row(fmt.Sprint(size), fmt.Sprint(span, " apart"), millis(first), millis(median), millis(times[len(times)*99/100]), goalCell("median ≤ 5 ms", median <= 5*time.Millisecond))
			server.stop()
		}
	}
}

func readHistory(f *fixture, store *host.Store, entity string, before uint64) time.Duration {
	start, count := time.Now(), 0
	for _, err := range store.History(f.ctx, &host.Event{Sequence: before}, entity, []string{"order"}, 0) {
		check(err)
		count++
	}
	if count != historyLength {
		panic(fmt.Sprintf("%s has %d events", entity, count))
	}
	return time.Since(start)
}

func millis(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
