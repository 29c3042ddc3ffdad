package dispatch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/host/internal/order"
	"github.com/rita-host/rita-host/host/internal/pull"
	"github.com/rita-host/rita-host/host/internal/settle"
	"github.com/rita-host/rita-host/host/internal/side"
)

const (
	// catchUpPoll is how often a stint that waits for older events checks that
	// they are still to come.
	catchUpPoll = 200 * time.Millisecond
	// shortestRetry keeps a retry with no backoff from spinning.
	shortestRetry = time.Millisecond
	// lastCall lets a quick handler finish its window in a drain. What is handed
	// back must all come again before the next stint starts any of it.
	lastCall = 10 * time.Millisecond
)

// stint is ordered dispatch over an unbroken run of deliveries. It holds each
// event until that is done, retries included. Whatever casts doubt on the order
// ends the stint: all is handed back, and the next one starts from the server's
// count of unfinished events.
type stint struct {
	*Binding
	tenure *tenure
	// open ends when no more events may start.
	open context.Context
	halt context.CancelFunc

	mu        sync.Mutex
	scheduler *order.Scheduler[*pull.Delivery]
	alarm     *time.Timer
	alarmAt   time.Time
}

func (b *Binding) runStint(taking context.Context, t *tenure) {
	durable, err := b.readDurable(taking)
	if errors.Is(err, pull.ErrDeleted) {
		b.endForGood(err)
		return
	}
	if err == nil && !durable.Paused {
		b.clearTrouble(reading)
		if err = b.newStint(t, durable).run(taking, durable); err == nil {
			return
		}
	}
	if err != nil && taking.Err() == nil && b.conn().IsConnected() {
		b.setTrouble(reading, fmt.Errorf("cannot read the durable: %w", err))
	}
	pause(taking, t.term/beatsPerTerm, b.orderNudges)
}

func (b *Binding) newStint(t *tenure, durable *jetstream.ConsumerInfo) *stint {
	t.forgetUpTo(durable.AckFloor.Stream)
	s := &stint{Binding: b, tenure: t, scheduler: order.New[*pull.Delivery](durable.NumAckPending, durable.Delivered.Stream)}
	s.open, s.halt = context.WithCancel(t.held)
	s.alarm = time.AfterFunc(time.Hour, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.alarmAt = time.Time{}
		s.startDue()
	})
	return s
}

func (s *stint) run(taking context.Context, durable *jetstream.ConsumerInfo) error {
	defer s.alarm.Stop()
	defer s.halt()
	pulling, stopPulling := context.WithCancel(s.open)
	defer stopPulling()
	defer context.AfterFunc(taking, stopPulling)()
	cfg := s.cfg.Source
	cfg.Durable, cfg.Excuses, cfg.Deliver = durable, pull.Excuses{}, s.deliver
	cfg.Exclusive = true
	cfg.Rewound = func(sequence uint64) {
		s.tenure.setFailing(sequence, side.Failing{})
		s.halt()
	}
	cfg.Workers = max(s.cfg.Source.Durable.Config.MaxAckPending, durable.NumAckPending)
	source, err := pull.Start(pulling, cfg)
	if err != nil {
		return err
	}
	s.state.follow(source, s)
	s.watch(pulling, durable)

	// A drain works on until the last pull has run out, so a swap has no pause.
	select {
	case <-source.Dry():
		pause(s.open, lastCall, source.Done())
	case <-s.open.Done():
	}
	s.mu.Lock()
	s.halt()
	waiting := s.scheduler.Waiting()
	s.scheduler = nil
	s.mu.Unlock()
	for _, job := range waiting {
		job.Value.HandBack()
	}
	<-source.Done()
	s.state.follow(nil, nil)
	if err := source.Err(); errors.Is(err, pull.ErrDeleted) {
		s.state.end(err)
	}
	return nil
}

// watch halts the stint when the durable is paused, reset or deleted, or when
// events that the stint waits for have been finished elsewhere.
func (s *stint) watch(ctx context.Context, start *jetstream.ConsumerInfo) {
	for owed := start.NumAckPending; ; {
		wait := s.tenure.term / beatsPerTerm
		if owed > 0 {
			wait = catchUpPoll
		}
		if !pause(ctx, wait, s.orderNudges) {
			return
		}
		s.mu.Lock()
		owed = s.scheduler.Owed()
		expected := owed + s.scheduler.Len()
		s.mu.Unlock()
		now, err := s.readDurable(ctx)
		if errors.Is(err, pull.ErrDeleted) || err == nil && (now.Paused || now.Delivered.Consumer < start.Delivered.Consumer ||
			owed > 0 && now.NumAckPending < expected && s.isCatchingUp()) {
			s.halt()
			return
		}
		if err == nil {
			start = now
		}
	}
}

func (s *stint) isCatchingUp() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.scheduler.Owed() > 0
}

func (s *stint) deliver(d *pull.Delivery) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !d.Redelivered {
		s.tenure.setFailing(d.Sequence, side.Failing{}) // left from before a replay
	}
	// A delivery that went elsewhere or got lost may be older than this one.
	if d.AfterGap {
		s.halt()
	}
	if s.open.Err() != nil {
		d.HandBack()
		return
	}
	job := order.Job[*pull.Delivery]{Sequence: d.Sequence, Key: s.cfg.Lane(messageOf(d)), Value: d}
	if f := s.tenure.failingOf(d.Sequence); f.Attempts > 0 {
		job.NotBefore = time.UnixMilli(f.RetryAt)
	}
	s.scheduler.Add(job)
	s.startDue()
}

func (s *stint) startDue() {
	if s.open.Err() != nil {
		return
	}
	now := time.Now()
	for next, ok := s.scheduler.Next(now); ok; next, ok = s.scheduler.Next(now) {
		s.workers.submit(job{next.Value, s})
	}
	if due, ok := s.scheduler.Due(); ok && !due.Equal(s.alarmAt) {
		s.alarmAt = due
		s.alarm.Reset(due.Sub(now))
	}
}

func (s *stint) begin(d *pull.Delivery) (attempt, bool) {
	if !s.tenure.valid() || s.open.Err() != nil || d.Orphaned() {
		s.halt()
		d.HandBack()
		return attempt{}, false
	}
	a := attemptAt(s.tenure.held, s.open, d)
	a.number, a.countsCrashes = s.tenure.failingOf(d.Sequence).Attempts+1, false
	a.redelivered = a.redelivered || a.number > 1
	return a, true
}

func (s *stint) end(a attempt, decision settle.Decision) {
	var retryAt time.Time
	switch {
	case decision.Action == settle.Retry:
		retryAt = time.Now().Add(max(decision.Delay, shortestRetry))
		s.tenure.setFailing(a.sequence, side.Failing{Attempts: a.number, RetryAt: retryAt.UnixMilli() + 1})
	case decision.Action.Final():
		if a.number > 1 {
			s.tenure.setFailing(a.sequence, side.Failing{})
		}
		answer(a, decision)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	switch over := s.scheduler == nil; {
	case decision.Action == settle.HandBack, over && decision.Action == settle.Retry:
		s.halt()
		a.delivery.HandBack()
	case over:
	case decision.Action == settle.Retry:
		s.scheduler.Retry(s.cfg.Lane(a.message), retryAt)
	default:
		s.scheduler.Done(s.cfg.Lane(a.message))
	}
	s.startDue()
}

// report adds what holds the stint up to a status.
func (s *stint) report(status *Status) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.scheduler == nil {
		return
	}
	if owed := s.scheduler.Owed(); owed > 0 {
		status.addf("waiting for %d older events that were with another host, which come within ack_wait, or that began a retry delay before order was set", owed)
	}
	blockers := s.scheduler.Blockers()
	status.Retrying = len(blockers)
	full := ""
	if window := s.cfg.Source.Durable.Config.MaxAckPending; s.scheduler.Len() >= window {
		full = fmt.Sprintf("the window of %d is full: ", window)
	}
	const mostNamed = 5
	for _, blocker := range blockers[:min(len(blockers), mostNamed)] {
		who := "the stream"
		if blocker.Key != "" {
			who = fmt.Sprintf("entity %.200q", blocker.Key)
		}
		status.addf("%s%s is held up by event %d, which has failed %d times; %d more wait behind it",
			full, who, blocker.Sequence, s.tenure.failingOf(blocker.Sequence).Attempts, blocker.Line-1)
	}
}
