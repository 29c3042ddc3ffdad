package dispatch

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/host/internal/lease"
	"github.com/rita-host/rita-host/host/internal/order"
	"github.com/rita-host/rita-host/host/internal/pull"
	"github.com/rita-host/rita-host/host/internal/settle"
	"github.com/rita-host/rita-host/internal/escape"
)

const (
	// minRetryDelay keeps a retry with no backoff from spinning.
	minRetryDelay = time.Millisecond
	// redriveKeys keeps the retry state of redrives, whose sequences are the side stream's, apart.
	redriveKeys = 1 << 63
	// redriveDelay lets the redrives that were requested together arrive, so that they can be sorted.
	redriveDelay = 250 * time.Millisecond
)

// orderedSession is the ordered route, for one unbroken series of deliveries. It holds
// each event until that is finished, retries included. Anything that makes the order
// uncertain stops it. Its events are then requeued, and the next session starts from
// the server's count of pending events.
type orderedSession struct {
	processor *processor
	lease     *lease.Held
	// retryKeys is added to a job's id to give its key in the lease's retry state.
	retryKeys uint64
	// ctx ends when no more events may start. Running handlers have the lease's context.
	ctx  context.Context
	stop context.CancelFunc
	// awaitsOlder is true while no event can start until more are delivered.
	awaitsOlder atomic.Bool

	mu        sync.Mutex
	scheduler *order.Scheduler[job]
	batcher   *batcher
	closed    bool
	// arrived is the highest sequence that has been delivered, to this session or before it.
	arrived uint64
	// deferred is true if the session stopped at an event that this host cannot run.
	deferred bool
	// timer fires at timerAt, when the next retry is due.
	timer   *time.Timer
	timerAt time.Time
}

func newOrderedSession(p *processor, held *lease.Held, durable *jetstream.ConsumerInfo, retryKeys uint64) *orderedSession {
	held.ClearRetries(retryKeys, retryKeys+durable.AckFloor.Stream)
	s := &orderedSession{processor: p, lease: held, retryKeys: retryKeys, scheduler: order.New[job](durable.NumAckPending, durable.Delivered.Stream)}
	s.batcher, s.arrived = newBatcher(p, &s.mu), durable.Delivered.Stream
	s.awaitsOlder.Store(durable.NumAckPending > 0)
	s.ctx, s.stop = context.WithCancel(held.Context())
	s.timer = time.AfterFunc(time.Hour, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.timerAt = time.Time{}
		s.submitDue()
	})
	return s
}

// configure makes a source deliver the whole window of a durable for the session.
func (s *orderedSession) configure(cfg *pull.Config, durable *jetstream.ConsumerInfo, window int) {
	cfg.Durable, cfg.Exclusive, cfg.OnReplay, cfg.MustPull = durable, true, s.onReplay, s.awaitsOlder.Load
	cfg.Uncounted = pull.Uncounted{} // The lease counts the attempts.
	// The window is -1 if another tool has lifted the limit.
	cfg.MinHeld = max(window, durable.NumAckPending, cfg.MinHeld)
}

func (s *orderedSession) deliver(d *pull.Delivery) {
	j := newJob(d, s)
	j.key = d.Key()
	s.add(j)
}

// add queues a job behind the earlier ones of its key.
func (s *orderedSession) add(j job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	d := j.delivery
	if d.Deliveries == 1 {
		s.lease.ClearRetry(s.retryKeys + j.id()) // Any retry state is from before a replay.
	}
	// The delivery that did not arrive may be an older event of the same key.
	if d.AfterGap && !j.isTimer {
		s.stop()
	}
	if s.ctx.Err() != nil {
		d.Requeue()
		return
	}
	if j.session = s; !j.isTimer {
		s.arrived = max(s.arrived, d.Sequence)
	}
	s.batcher.stamp(&j)
	queued := order.Job[job]{Sequence: j.id(), Position: j.position, Key: j.key, Value: j}
	if retry := s.lease.RetryState(s.retryKeys + j.id()); retry.Attempts > 0 {
		queued.NotBefore = time.UnixMilli(retry.RetryAt)
	} else if j.isRedrive {
		queued.NotBefore = time.Now().Add(redriveDelay)
	}
	s.scheduler.Add(queued)
	s.awaitsOlder.Store(s.scheduler.Missing() > 0)
	s.extendBatch(j.key)
	s.submitDue()
}

func (s *orderedSession) onReplay(sequence uint64) {
	s.lease.ClearRetry(s.retryKeys + sequence)
	s.stop()
}

// submitDue passes every event that may start now to the batcher. It needs the lock.
func (s *orderedSession) submitDue() {
	if s.ctx.Err() != nil {
		return
	}
	now := time.Now()
	for next, ok := s.scheduler.Next(now); ok; next, ok = s.scheduler.Next(now) {
		s.batcher.add(next.Value)
		s.extendBatch(next.Key)
	}
	if due, ok := s.scheduler.Due(); ok && !due.Equal(s.timerAt) {
		s.timerAt = due
		s.timer.Reset(due.Sub(now))
	}
}

// extendBatch adds a key's later jobs to the batch that is collecting its earlier ones.
func (s *orderedSession) extendBatch(key string) {
	for s.batcher.has(key) {
		next, ok := s.scheduler.Follow(key, s.batcher.mayJoin)
		if !ok {
			return
		}
		s.batcher.join(next.Value)
	}
}

func (s *orderedSession) begin(a *attempt) nextStep {
	a.start(s.lease.Context(), s.ctx)
	if !s.lease.Valid() || s.ctx.Err() != nil || a.delivery.SourceFailed() {
		s.stop()
		return stepRequeue
	}
	a.number = s.lease.RetryState(s.retryKeys+a.id()).Attempts + 1
	a.redelivered = a.redelivered || a.number > 1
	return stepInvoke
}

// putBack also takes back the later jobs of the key that were submitted with this one.
func (s *orderedSession) putBack(j job) { s.release(j, false) }

// putBackLater takes back only those.
func (s *orderedSession) putBackLater(j job) { s.release(j, true) }

func (s *orderedSession) release(j job, after bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, released := range s.scheduler.Release(j.key, j.id(), after) {
		if s.closed {
			released.Value.delivery.Requeue()
		}
	}
	s.submitDue()
}

// hurry ends an event's backoff. It returns the first event of its key, or 0 if it is not here.
func (s *orderedSession) hurry(sequence uint64) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	j, found := s.scheduler.Hurry(func(j job) bool { return j.sequence == sequence })
	if s.submitDue(); !found {
		return 0
	}
	return j.sequence
}

// end sends no Nak for a retry. The event stays first in its queue instead.
func (s *orderedSession) end(a *attempt, decision settle.Decision) {
	var retryAt time.Time
	switch {
	case decision.Action == settle.Defer && a.isRedrive: // It must not hold up the other redrives.
		decision.Action, retryAt = settle.Retry, time.Now().Add(redriveIdlePoll)
	case decision.Action == settle.Retry:
		retryAt = time.Now().Add(max(decision.Delay, minRetryDelay))
		s.lease.SetRetry(s.retryKeys+a.id(), a.number, retryAt)
	case decision.Action.Final():
		if a.number > 1 {
			s.lease.ClearRetry(s.retryKeys + a.id())
		}
		a.acknowledge(decision)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case decision.Action.Final():
		s.scheduler.Done(a.key)
	case decision.Action == settle.Retry && !s.closed:
		s.scheduler.Retry(a.key, retryAt)
	default:
		s.deferred = s.deferred || decision.Action == settle.Defer
		s.stop()
		a.delivery.Requeue()
	}
	s.submitDue()
}

// close stops the session and requeues the events that wait. Running ones still end.
func (s *orderedSession) close() {
	s.mu.Lock()
	s.stop()
	s.closed = true
	s.timer.Stop()
	s.batcher.flush()
	waiting := s.scheduler.Waiting()
	s.mu.Unlock()
	for _, queued := range waiting {
		queued.Value.delivery.Requeue()
	}
}

func (s *orderedSession) hasDeferred() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.deferred
}

// counts returns how many older events have yet to be redelivered, and how many events are queued or running.
func (s *orderedSession) counts() (missing, queued int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.scheduler.Missing(), s.scheduler.Len()
}

// arrivedThrough returns the highest sequence delivered, and whether older events have yet to be redelivered.
func (s *orderedSession) arrivedThrough() (sequence uint64, missing bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.arrived, s.scheduler.Missing() > 0
}

// describe adds to a status what the session is waiting for.
func (s *orderedSession) describe(status *Status, window int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	if status.Missing = s.scheduler.Missing(); status.Missing > 0 {
		status.addf("waiting for %d older events that were with another host, which come within ack_wait, or that began a retry delay before order was set", status.Missing)
	}
	blockers := s.scheduler.Blockers()
	status.Retrying = len(blockers)
	full := ""
	if s.scheduler.Len() >= window {
		full = fmt.Sprintf("the window of %d is full: ", window)
	}
	const maxNamed = 5
	for _, blocker := range blockers[:min(len(blockers), maxNamed)] {
		who := "the stream"
		if blocker.Key != "" {
			who = "entity " + escape.Quote(fmt.Sprintf("%.200s", blocker.Key))
		}
		status.addf("%s%s is held up by %s, which has failed %d times; %d more wait behind it",
			full, who, nameOf(blocker.Sequence), s.lease.RetryState(blocker.Sequence).Attempts, blocker.QueueLen-1)
	}
}
