package admin

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/supervisor"
)

func snapshotOf(reactors int) snapshot {
	v := snapshot{connected: true, reactors: make([]reactor, reactors)}
	for i := range v.reactors {
		v.reactors[i].Config.Durable.Name = strconv.Itoa(i)
	}
	return v
}

// The clock of these tests is synctest's, so they take no time.

func TestCacheSharesAResultUntilItIsStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hang := make(chan struct{})
		defer close(hang)
		c := newCache(func(_ context.Context, _ supervisor.State, last int) (int, error) {
			if last == 2 {
				<-hang // Like nats.go when it holds its lock, this ignores the context.
			}
			return last + 1, nil
		}, maxReads)
		expect := func(after time.Duration, want result[int], wantWait time.Duration) {
			t.Helper()
			time.Sleep(after)
			start := time.Now()
			if got := c.get(snapshotOf(1))[0]; got != want || time.Since(start) != wantWait {
				t.Errorf("got %v after %v, want %v after %v", got, time.Since(start), want, wantWait)
			}
		}
		expect(0, result[int]{value: 1}, 0)
		expect(cacheTTL/2, result[int]{value: 1}, 0)
		expect(cacheTTL/2, result[int]{value: 2}, 0)
		expect(cacheTTL, result[int]{value: 2}, maxWait)
		expect(0, result[int]{err: errReadTimeout}, maxWait)
	})
}

func TestCacheLimitsConcurrentReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var started atomic.Int64
		c := newCache(func(ctx context.Context, _ supervisor.State, _ int) (int, error) {
			started.Add(1)
			<-ctx.Done()
			return 0, ctx.Err()
		}, maxReads)
		const reactors = 3 * maxReads
		for range 5 {
			go c.get(snapshotOf(reactors))
		}
		if got := c.get(snapshotOf(reactors)); !errors.Is(got[0].err, errReadTimeout) || started.Load() != maxReads {
			t.Errorf("got %v with %d reads started", got[0], started.Load())
		}
		time.Sleep(time.Hour)
		if c.get(snapshotOf(0)); started.Load() != reactors || len(c.entries) != 0 {
			t.Errorf("%d reads of %d reactors, and %d kept after their removal", started.Load(), reactors, len(c.entries))
		}
	})
}
