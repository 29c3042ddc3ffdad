package admin

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/supervisor"
	"github.com/rita-host/rita-host/host"
)

const (
	// cacheTTL is how long a result is reused before JetStream is asked again.
	cacheTTL = time.Second
	// staleAfter is the age, in TTLs, from which a result is no longer returned.
	staleAfter = 5
	// maxWait bounds a caller's wait, and readTimeout the read of one reactor.
	maxWait     = 2 * time.Second
	readTimeout = 3 * time.Second
	// maxReads is how many reactors a cache reads at once.
	maxReads = 16
	// maxPageReads takes its place for the page, whose reads mostly wait for hosts to reply.
	maxPageReads = 64
	// pageTTLPerReactor keeps the page from reading more than 100 reactors a second.
	pageTTLPerReactor = 10 * time.Millisecond
)

var (
	errNotConnected = errors.New("not connected to NATS")
	errReadTimeout  = errors.New("the server does not answer in time")
)

// readFunc asks JetStream about a reactor. last is its previous result. It may return
// a partial result with an error.
type readFunc[T any] func(ctx context.Context, state supervisor.State, last T) (T, error)

// cache shares reads among callers, with at most one in progress for each reactor.
type cache[T any] struct {
	read  readFunc[T]
	slots chan struct{}

	mu      sync.Mutex
	entries map[cacheKey]*entry[T]
}

type cacheKey struct {
	store   *host.Store
	reactor string
}

type entry[T any] struct {
	result[T]
	// started and ended are the times of the last read.
	started, ended time.Time
	// done is not nil while a read is in progress.
	done chan struct{}
}

type result[T any] struct {
	value T
	err   error
	// isFirst is true if err only means that the first read has not ended.
	isFirst bool
}

func newCache[T any](read readFunc[T], slots int) *cache[T] {
	return &cache[T]{read: read, slots: make(chan struct{}, slots)}
}

// get returns a result for each reactor of the snapshot, in order. A stale result is
// replaced by the zero value with an error.
func (c *cache[T]) get(snap snapshot) []result[T] {
	results := make([]result[T], len(snap.reactors))
	if !snap.connected {
		for i := range results {
			results[i].err = errNotConnected
		}
		return results
	}
	ttl := max(snap.ttl, cacheTTL)
	entries, pending := c.refresh(snap.reactors, ttl)
	ctx, cancel := context.WithTimeout(context.Background(), maxWait)
	defer cancel()
	for _, done := range pending {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, e := range entries {
		results[i] = result[T]{err: errReadTimeout, isFirst: e.started.IsZero()}
		if time.Since(e.started) < staleAfter*ttl {
			results[i] = e.result
		}
	}
	return results
}

// has reports whether the latest get included a reactor.
func (c *cache[T]) has(key cacheKey) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries[key] != nil
}

// refresh starts the reads that are due, and drops the entries of all other reactors.
func (c *cache[T]) refresh(reactors []reactor, ttl time.Duration) (entries []*entry[T], pending []<-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	current := make(map[cacheKey]*entry[T], len(reactors))
	for _, r := range reactors {
		key := cacheKey{r.Events, r.name()}
		e := c.entries[key]
		if e == nil {
			e = &entry[T]{}
		}
		if e.done == nil && time.Since(e.ended) >= ttl {
			e.done = make(chan struct{})
			go c.load(e, r.State, e.value)
		}
		// With a longer TTL, a refresh may take longer than any caller should wait.
		if e.done != nil && (ttl == cacheTTL || time.Since(e.started) >= staleAfter*ttl) {
			pending = append(pending, e.done)
		}
		current[key], entries = e, append(entries, e)
	}
	c.entries = current
	return entries, pending
}

// load continues after its callers have timed out, so that the next one gets the result.
func (c *cache[T]) load(e *entry[T], state supervisor.State, last T) {
	c.slots <- struct{}{}
	started := time.Now()
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	value, err := c.read(ctx, state, last)
	cancel()
	<-c.slots
	if errors.Is(err, context.DeadlineExceeded) {
		err = errReadTimeout
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	close(e.done)
	*e = entry[T]{result: result[T]{value: value, err: err}, started: started, ended: time.Now()}
}
