package admin

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host"
)

// maxFailures is how many of a reactor's recent failures are kept.
const maxFailures = 10

// These are the values of the labels outcome, kind and class.
var (
	outcomes    = [...]abi.Status{abi.Ack, abi.Nak, abi.Term}
	faultKinds  = [...]abi.Fault{abi.FaultPanic, abi.FaultTrap, abi.FaultTimeout, abi.FaultMemory, abi.FaultStack, abi.FaultExit, abi.FaultStatus}
	httpClasses = [...]string{"error", "2xx", "3xx", "4xx", "5xx"}
)

// counters count what one reactor does in this process. An Ack takes no lock and
// allocates nothing.
type counters struct {
	attempts           [len(outcomes)]atomic.Uint64 // by status
	faults             [len(faultKinds)]atomic.Uint64
	splits             [len(faultKinds)]atomic.Uint64
	requests           [len(httpClasses)]atomic.Uint64
	deadLetters, swaps atomic.Uint64

	// lastClass is the index in httpClasses of the latest request.
	lastClass atomic.Int32

	handlerTime, requestTime, batchSize prometheus.Histogram

	// streak counts the consecutive faults of the current binding.
	streak atomic.Int64
	// deleted is the last handle that reported its consumer deleted. The handle's own
	// Health stops reporting that after Unbind.
	deleted atomic.Pointer[host.Reactor]

	// loaded is when the module started to serve, or nil.
	loaded atomic.Pointer[time.Time]

	mu        sync.Mutex
	failures  []failure // oldest first, one per event
	lastFault failure
}

type failure struct {
	host.Outcome
	at time.Time
	// digest is that of the module that failed.
	digest string
}

func newCounters(reactor string) *counters {
	return &counters{handlerTime: handlerDuration(reactor), requestTime: requestDuration(reactor), batchSize: batchSize(reactor)}
}

// Handler times a reactor's calls.
func (m *Monitor) Handler(reactor string, next host.Handler) host.Handler {
	times, epoch := m.countersOf(reactor).handlerTime, m.started
	return func(ctx context.Context, ev *host.Event) error {
		// time.Since reads only the monotonic clock, so it is faster than time.Now.
		start := time.Since(epoch)
		err := next(ctx, ev)
		times.Observe(float64(time.Since(epoch)-start) / float64(time.Second))
		return err
	}
}

// BatchHandler times and measures a reactor's batches. It also counts the faults that split
// one, which no observer sees.
func (m *Monitor) BatchHandler(reactor string, next host.BatchHandler) host.BatchHandler {
	c := m.countersOf(reactor)
	return func(ctx context.Context, batch *host.Batch) error {
		start := time.Now()
		err := next(ctx, batch)
		c.handlerTime.Observe(time.Since(start).Seconds())
		c.batchSize.Observe(float64(len(batch.Events)))
		if failure, ok := errors.AsType[*abi.Failure](err); ok && len(batch.Events) > 1 {
			if kind := slices.Index(faultKinds[:], failure.Fault); kind >= 0 {
				c.splits[kind].Add(1)
			}
		}
		return err
	}
}

// Observer returns the function that counts a new binding's attempts. It resets the
// fault streak.
func (m *Monitor) Observer(reactor, digest string) func(host.Outcome) {
	c := m.countersOf(reactor)
	c.streak.Store(0)
	c.deleted.Store(nil)
	c.loaded.CompareAndSwap(nil, new(time.Now()))
	return func(o host.Outcome) { c.observe(o, digest) }
}

// Swapped counts a change of module.
func (m *Monitor) Swapped(reactor string) {
	c := m.countersOf(reactor)
	c.loaded.Store(new(time.Now()))
	c.swaps.Add(1)
}

func (c *counters) observe(o host.Outcome, digest string) {
	if o.Status != abi.Ack {
		c.addFailure(failure{o, time.Now(), digest})
	}
	switch undecoded := o.Entity == "" && o.Type == ""; {
	case o.Fault != "":
		c.streak.Add(1)
		if kind := slices.Index(faultKinds[:], o.Fault); kind >= 0 {
			c.faults[kind].Add(1)
		}
	case !undecoded && c.streak.Load() != 0:
		c.streak.Store(0)
	}
	if o.Letter != 0 {
		c.deadLetters.Add(1)
	}
	c.attempts[o.Status].Add(1)
}

func (c *counters) addFailure(f failure) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.Fault != "" {
		c.lastFault = f
	}
	// One event that is retried must not push out the others.
	drop := slices.IndexFunc(c.failures, func(old failure) bool { return old.Sequence == f.Sequence })
	if drop < 0 && len(c.failures) == maxFailures {
		drop = 0
	}
	if drop >= 0 {
		c.failures = slices.Delete(c.failures, drop, drop+1)
	}
	c.failures = append(c.failures, f)
}

// recentFailures returns the failed events, newest first, and the last fault.
func (c *counters) recentFailures() (failures []failure, lastFault failure) {
	c.mu.Lock()
	defer c.mu.Unlock()
	failures = slices.Clone(c.failures)
	slices.Reverse(failures)
	return failures, c.lastFault
}

// Transport counts and times a reactor's HTTP requests.
func (m *Monitor) Transport(reactor string, next http.RoundTripper) http.RoundTripper {
	return countingTransport{m.countersOf(reactor), next}
}

type countingTransport struct {
	counters *counters
	next     http.RoundTripper
}

func (t countingTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	start := time.Now()
	resp, err := t.next.RoundTrip(req)
	t.counters.requestTime.Observe(time.Since(start).Seconds())
	class := 0
	if err == nil && resp.StatusCode >= 200 && resp.StatusCode < 600 {
		class = resp.StatusCode/100 - 1
	}
	t.counters.requests[class].Add(1)
	t.counters.lastClass.Store(int32(class))
	return resp, err
}
