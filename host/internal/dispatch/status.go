package dispatch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/host/internal/pull"
	"github.com/rita-host/rita-host/internal/process"
)

// Status is what a binding tells other processes. Fields are only ever added.
type Status struct {
	Host    string `json:"host"`
	Version string `json:"version,omitempty"`
	Standby bool   `json:"standby,omitempty"`
	// Held counts the events that are with the binding, and Retrying those of
	// them that have failed.
	Held     int `json:"held"`
	Retrying int `json:"retrying"`
	// Problems are sentences for an operator.
	Problems []string `json:"problems,omitempty"`
	// LastFailure describes the latest attempt that ended in a retry.
	LastFailure string `json:"last_failure,omitempty"`
	// RedriveFailed says that it was an attempt at a redrive.
	RedriveFailed bool `json:"redrive_failed,omitempty"`
}

func (s *Status) addf(format string, args ...any) {
	s.Problems = append(s.Problems, fmt.Sprintf(format, args...))
}

// activity is something that a binding can have trouble with.
type activity struct {
	name     string
	delivery *pull.Delivery
}

var (
	leasing   = activity{name: "lease"}
	reading   = activity{name: "durable"}
	redriving = activity{name: "redrive"}
)

func burying(d *pull.Delivery) activity { return activity{"letter", d} }

// state is what health and status are read from.
type state struct {
	mu          sync.Mutex
	source      *pull.Source
	stint       *stint
	standby     bool
	final       error
	troubles    map[activity]error
	warning     error
	lastFailure failure
}

type failure struct {
	sequence       uint64
	attempt        int
	entity, reason string
	at             time.Time
	redriven       bool
}

func (s *state) follow(source *pull.Source, stint *stint) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.source, s.stint = source, stint
}

func (s *state) setStandby(standby bool) (was bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	was, s.standby = s.standby, standby
	return was
}

// end is true the first time.
func (s *state) end(err error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	first := s.final == nil
	s.final = cmp.Or(s.final, err)
	return first
}

func (s *state) ended() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.final
}

func (s *state) noteFailure(a *attempt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastFailure = failure{a.sequence, a.number, a.entity, a.outcome.Reason, time.Now(), a.redrive != nil}
}

func (s *state) failedSince(at time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lastFailure.at.After(at)
}

func (b *Binding) endForGood(err error) {
	if b.state.end(err) {
		b.cfg.Source.Logger.Error("dispatch has ended", "error", err, "terminal", true)
	}
}

func (b *Binding) setTrouble(with activity, err error) {
	b.state.mu.Lock()
	first := len(b.state.troubles) == 0
	if first {
		b.state.troubles = map[activity]error{}
	}
	b.state.troubles[with] = err
	b.state.mu.Unlock()
	if first {
		b.cfg.Source.Logger.Error("dispatch is held up; retrying", "error", err)
	}
}

func (b *Binding) clearTrouble(with activity) {
	b.state.mu.Lock()
	defer b.state.mu.Unlock()
	delete(b.state.troubles, with)
}

// Health gives why events do not flow, and whether some may be lost.
func (b *Binding) Health() (standby bool, warning, err error) {
	b.state.mu.Lock()
	source, final := b.state.source, b.state.final
	standby, warning = b.state.standby, b.state.warning
	for with, trouble := range b.state.troubles {
		if err == nil || with.delivery != nil {
			err = trouble
		}
	}
	b.state.mu.Unlock()
	if source != nil {
		final = cmp.Or(final, source.Err())
	}
	return standby, warning, cmp.Or(final, pull.ConnectionErr(b.conn()), err)
}

func (b *Binding) answerLive(msg *nats.Msg) {
	if msg.Reply == "" {
		nudge(b.redriveNudges)
		nudge(b.orderNudges)
		return
	}
	if body, err := json.Marshal(b.status()); err == nil {
		_ = msg.Respond(body) // the asker then sees no binding here
	}
}

func (b *Binding) status() Status {
	status := Status{Host: process.Name(), Version: b.cfg.Version}
	standby, warning, err := b.Health()
	status.Standby = standby
	for _, problem := range []error{err, warning} {
		if problem != nil {
			status.addf("%v", problem)
		}
	}
	b.state.mu.Lock()
	source, stint, last := b.state.source, b.state.stint, b.state.lastFailure
	b.state.mu.Unlock()
	if source != nil {
		status.Held = source.Held()
	}
	if stint != nil {
		stint.report(&status)
	}
	if status.RedriveFailed = last.redriven; last.attempt > 0 {
		status.LastFailure = fmt.Sprintf("event %d of %.200q failed attempt %d, %v ago: %.1000s",
			last.sequence, last.entity, last.attempt, time.Since(last.at).Round(time.Second), last.reason)
	}
	return status
}

// Gather asks every binding that listens on a subject for its status.
func Gather(ctx context.Context, conn *nats.Conn, subject string) ([]Status, error) {
	const forFirst, forNext = 2 * time.Second, 150 * time.Millisecond
	replies, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = replies.Unsubscribe() }()
	if err := conn.PublishRequest(subject, replies.Subject, nil); err != nil {
		return nil, err
	}
	var all []Status
	for wait := forFirst; ctx.Err() == nil; wait = forNext {
		msg, err := replies.NextMsg(wait)
		if errors.Is(err, nats.ErrTimeout) || errors.Is(err, nats.ErrNoResponders) {
			return all, nil
		}
		if err != nil {
			return nil, err
		}
		var status Status
		if json.Unmarshal(msg.Data, &status) == nil {
			all = append(all, status)
		}
	}
	return nil, ctx.Err()
}

// readDurable gives [pull.ErrDeleted] when the bound durable is gone.
func (b *Binding) readDurable(ctx context.Context) (*jetstream.ConsumerInfo, error) {
	return pull.Reread(ctx, b.cfg.Source.JetStream, b.cfg.Source.Durable)
}
