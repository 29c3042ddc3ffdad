package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host"
)

// timers measures a reactor with more and more waiting timers. The server is another process,
// so the heap is the host's alone.
func timers(f *fixture) {
	server := f.startServers(1)
	defer server.stop()
	store := must(host.OpenStore(f.ctx, server.js, host.StoreConfig{Name: "timers", Logger: f.logger}))
	reactor := must(store.CreateReactor(f.ctx, host.ReactorConfig{Name: "timers", Timers: true, MaxAckPending: 256, Order: host.OrderEntity}))
	work, done, lateness := make(chan []abi.TimerChange, 1), make(chan error), make(chan time.Duration, 10_000)
	check(reactor.Bind(f.ctx, func(ctx context.Context, ev *host.Event) error {
		if ev.Timer {
			lateness <- time.Since(ev.Time)
			return nil
		}
		changes := <-work
		for i := range changes {
			changes[i].Cause = ev
		}
		done <- store.ChangeTimers(ctx, changes...)
		return nil
	}))
	defer func() { check(reactor.Unbind(f.ctx)) }()
	// change has the handler set the timers of a range of keys, or cancel them for a nil at. It returns their rate.
	change := func(from, to int, at func(key int) time.Time) string {
		began := time.Now()
		for start := from; start < to; start += 10_000 {
			var changes []abi.TimerChange
			for key := start; key < min(start+10_000, to); key++ {
				c := abi.TimerChange{Key: fmt.Sprint("cart.", key)}
				if at != nil {
					c.Event = &host.Event{ID: fmt.Sprint(key, began.UnixNano()), Entity: c.Key, Type: "reminder-due", Time: at(key)}
				}
				changes = append(changes, c)
			}
			work <- changes
			must(store.Append(f.ctx, &host.Event{Entity: "cart.0", Type: "changed"}))
			check(<-done)
		}
		return fmt.Sprintf("%.0f/s", float64(to-from)/time.Since(began).Seconds())
	}
	collect := func(n int) (all []time.Duration) {
		for range n {
			all = append(all, <-lateness)
		}
		return slices.Sorted(slices.Values(all))
	}

	heading("Waiting", "Set", "Cancel, the oldest", "Fire, 2,000 at once", "Late: median", "Late: most", "`reactor info`", "Host's heap", "Stored", "Goal")
	waiting := 0
	for step, size := range []int{10_000, 100_000, 1_000_000} {
		set := change(waiting, size, func(key int) time.Time { return time.Now().Add(24*time.Hour + time.Duration(key)*time.Second) })
		cancel := change(step*2000, (step+1)*2000, nil)
		waiting = size

		start := time.Now().Add(2 * time.Second)
		change(-100, 0, func(key int) time.Time { return start.Add(time.Duration(-key) * 107 * time.Millisecond) })
		late := collect(100)
		start = time.Now().Add(5 * time.Second)
		change(-2000, 0, func(int) time.Time { return start })
		fire := 2000 / collect(2000)[1999].Seconds()

		began := time.Now()
		must(reactor.Timers(f.ctx))
		info := time.Since(began)
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		stream := must(server.js.Stream(f.ctx, must(server.js.StreamNameBySubject(f.ctx, "$RITA_HOST.timers.>"))))
		row(fmt.Sprint(size), set, cancel, fmt.Sprintf("%.0f/s", fire), millis(late[50]), millis(late[99]), millis(info),
			fmt.Sprintf("%.1f MiB", float64(memory.HeapAlloc)/(1<<20)), fmt.Sprintf("%d MiB", stream.CachedInfo().State.Bytes>>20), goalCell("late ≤ 1 s", late[99] <= time.Second))
	}
}
