package admin

import (
	"context"
	"net/http"
	"slices"
	"testing"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host"
)

// countedAck is all that the monitor adds to an acknowledged event.
func countedAck() func() {
	m := NewMonitor("test", nil)
	handle := m.Handler("mail", func(context.Context, *host.Event) error { return nil })
	observe := m.Observer("mail", "")
	return func() {
		err := handle(context.Background(), nil)
		observe(host.Outcome{Sequence: 1, Entity: "order.1", Type: "order-placed", Attempt: 1, Status: abi.StatusOf(err)})
	}
}

func BenchmarkAck(b *testing.B) {
	ack := countedAck()
	b.ReportAllocs()
	for b.Loop() {
		ack()
	}
}

func BenchmarkAckParallel(b *testing.B) {
	ack := countedAck()
	b.ReportAllocs()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			ack()
		}
	})
}

func TestAckAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(1000, countedAck()); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestRecentFailuresAreBoundedAndOnePerEvent(t *testing.T) {
	m := newCounters("mail")
	for _, sequence := range []uint64{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 5, 5} {
		m.observe(host.Outcome{Sequence: sequence, Entity: "order.1", Status: abi.Nak}, "")
	}
	failures, _ := m.recentFailures()
	var got []uint64
	for _, f := range failures {
		got = append(got, f.Sequence)
	}
	if want := []uint64{5, 12, 11, 10, 9, 8, 7, 6, 4, 3}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestUndecodableMessageDoesNotResetTheFaultStreak(t *testing.T) {
	m := newCounters("mail")
	m.observe(host.Outcome{Entity: "order.1", Status: abi.Nak, Fault: abi.FaultTrap}, "")
	m.observe(host.Outcome{Status: abi.Term}, "")
	if got := m.streak.Load(); got != 1 {
		t.Errorf("the streak is %d", got)
	}
}

func TestOnlyAFaultWithSeveralEventsCountsAsASplit(t *testing.T) {
	m := NewMonitor("test", nil)
	for _, result := range []error{nil, &abi.Failure{Reason: "busy"}, &abi.Failure{Fault: abi.FaultTrap}} {
		for _, size := range []int{1, 2} {
			_ = m.BatchHandler("index", func(context.Context, *host.Batch) error { return result })(t.Context(), &host.Batch{Events: make([]*host.Event, size)})
		}
	}
	for i, kind := range faultKinds {
		if got := m.countersOf("index").splits[i].Load(); got > 1 || (got == 1) != (kind == abi.FaultTrap) {
			t.Errorf("%d splits of the kind %s", got, kind)
		}
	}
}

type fixedStatus int

func (s fixedStatus) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: int(s), Body: http.NoBody}, nil
}

func TestFailureCause(t *testing.T) {
	m := NewMonitor("test", nil)
	c := m.countersOf("mail")
	expect := func(want string) {
		t.Helper()
		if got := c.failureCause(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	request := func(status fixedStatus) { _, _ = m.Transport("mail", status).RoundTrip(nil) } //nolint:bodyclose // There is no body.
	expect("unknown")
	c.observe(host.Outcome{Status: abi.Nak}, "")
	expect("nak")
	request(http.StatusServiceUnavailable)
	expect("http_5xx")
	request(http.StatusOK)
	expect("nak")
	c.observe(host.Outcome{Status: abi.Nak, Fault: abi.FaultTimeout}, "")
	expect("timeout")
}
