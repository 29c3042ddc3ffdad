package timerstore

import (
	"context"
	"fmt"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/abi"
)

const (
	// defaultQuota is the most bytes in a stream that has no size.
	defaultQuota = 2 << 30
	// recordSize is about the most that a record takes, with what the server adds to a schedule.
	recordSize = 512
)

// quota is enforced by the hosts, because a stream with schedules cannot refuse writes: at its
// size it would drop the oldest timers. So a quarter of that size stays free, and a host reads
// the stream again after each 64th of the quota.
type quota struct {
	mu        sync.Mutex
	allowance int64
}

// reserve fails with [abi.CodeLimit] if the stream has no room for so many bytes. What does not
// add a timer, such as a cancel or a replacement, may exceed the quota by an eighth.
func (s *Store) reserve(ctx context.Context, size int, addsTimer bool) error {
	q, needed := &s.quota, int64(size)
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.allowance >= needed {
		q.allowance -= needed
		return nil
	}
	return s.request(ctx, func(ctx context.Context, _ jetstream.Stream) error {
		stream, err := s.js.Stream(ctx, s.cfg.Name)
		if err != nil {
			return err
		}
		info, limit := stream.CachedInfo(), int64(defaultQuota)
		if info.Config.MaxBytes > 0 {
			limit = info.Config.MaxBytes / 4 * 3
		}
		free := limit - int64(info.State.Bytes) - needed
		if free < 0 && (addsTimer || free < -limit/8) {
			return fmt.Errorf("%w: the timers are at their quota of %d bytes; raise it with nats stream edit %s --max-bytes N", abi.CodeLimit, limit, s.cfg.Name)
		}
		q.allowance = min(free, limit/64)
		return nil
	})
}
