package admin

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/supervisor"
	"github.com/rita-host/rita-host/host"
)

// Monitor collects what the listener serves. It is a [supervisor.Monitor] and a
// prometheus.Collector, and is safe for concurrent use.
type Monitor struct {
	version string
	started time.Time
	diskErr func() error

	attached   atomic.Pointer[attachment]
	draining   atomic.Bool
	statusCall singleflight.Group

	mu sync.Mutex
	// counters outlive their reactors, as a binding may still use them. Only those
	// of configured reactors are reported.
	counters map[string]*counters

	// The caches are separate, so that viewers of the page cannot starve a scrape.
	scrapeCache  *cache[stats]
	pageCache    *cache[details]
	durableCache *cache[[]*host.ReactorInfo]
	searches     *semaphore.Weighted
}

type attachment struct {
	conn   *nats.Conn
	states func() []supervisor.State
	config func() supervisor.ConfigStatus
}

// NewMonitor returns the monitor of a host that is starting. diskErr returns the reason why
// the embedded server cannot write, or nil.
func NewMonitor(version string, diskErr func() error) *Monitor {
	return &Monitor{
		version: version, started: time.Now(), diskErr: diskErr,
		counters: map[string]*counters{}, scrapeCache: newCache(readStats, maxReads), pageCache: newCache(readDetails, maxPageReads),
		durableCache: newCache(listWaiting, maxReads), searches: semaphore.NewWeighted(maxSearches),
	}
}

// Attach records that the host is connected and knows its reactors.
func (m *Monitor) Attach(conn *nats.Conn, states func() []supervisor.State, config func() supervisor.ConfigStatus) {
	m.attached.Store(&attachment{conn, states, config})
}

func (m *Monitor) config() supervisor.ConfigStatus {
	if attached := m.attached.Load(); attached != nil {
		return attached.config()
	}
	return supervisor.ConfigStatus{}
}

// Drain records that the host has begun to stop.
func (m *Monitor) Drain() { m.draining.Store(true) }

func (m *Monitor) countersOf(reactor string) *counters {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.counters[reactor] == nil {
		m.counters[reactor] = newCounters(reactor)
	}
	return m.counters[reactor]
}
