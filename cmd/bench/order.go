package main

import (
	"github.com/rita-host/rita-host/host"
)

// ordered measures order with a wide window against order by a window of 1.
func ordered(l *lab) {
	const window, peer = 256, "bare `Consume`, window 1"
	comparisonHeading()
	report := func(work string, goal float64, s []samples) {
		speed := s[0].over(s[1])
		row(work, s[1].perSecond(), peer, s[0].perSecond(), speed.ratio(), atLeast(goal, speed))
	}

	b := l.backlog("by-stream", 5000, nil)
	byStream := host.ReactorConfig{MaxAckPending: window, Order: host.OrderStream}
	report("`stream`, empty WAT guest", 3, l.interleave(b.bare(1, func() {}), b.reactor(byStream, l.load(emptyWAT(), 1).Handle)))

	// The peer's rate does not depend on the backlog, and a long one takes it long.
	endpoint := slowEndpoint()
	defer endpoint.Close()
	native, ev := nativeNotifier(endpoint.URL), orderEvent()
	short := l.backlog("by-one", 25, nil).bare(1, func() { check(native(l.ctx, ev)) })
	byEntity := host.ReactorConfig{MaxAckPending: window, Order: host.OrderEntity}
	long := l.backlog("by-entity", 2000, nil).reactor(byEntity, l.notifier(endpoint.URL), host.WithConcurrency(effectInstances))
	report("`entity`, Go guest, 20 ms endpoint, 32 instances, 1,000 entities", 20, l.interleave(short, long))
}
