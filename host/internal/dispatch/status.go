package dispatch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rita-host/rita-host/host/internal/timerstore"
	"github.com/rita-host/rita-host/internal/budget"
	"github.com/rita-host/rita-host/internal/escape"
	"github.com/rita-host/rita-host/internal/process"
)

// Status is a binding's reply to other processes, which may run another version. So
// fields are only ever added.
type Status struct {
	Host    string `json:"host"`
	Version string `json:"version,omitempty"`
	Standby bool   `json:"standby,omitempty"`
	// Held counts the events that the binding holds, and Retrying those of
	// them that have failed.
	Held     int `json:"held"`
	Retrying int `json:"retrying"`
	// Missing counts the older events that an ordered binding waits to have redelivered.
	Missing int `json:"missing,omitempty"`
	// Problems are sentences for an operator.
	Problems []string `json:"problems,omitempty"`
	// LastFailure describes the latest attempt that ended in a retry.
	LastFailure string `json:"last_failure,omitempty"`
	// These say whether that was an attempt at a redrive or a timer.
	RedriveFailed bool `json:"redrive_failed,omitempty"`
	TimerFailed   bool `json:"timer_failed,omitempty"`
	// Streak counts the consecutive attempts that ended in no Ack, and StreakReason is the latest's.
	Streak       uint64 `json:"streak,omitempty"`
	StreakReason string `json:"streak_reason,omitempty"`
	// Stalled is the one of Problems that keeps events from being handled.
	Stalled string `json:"stalled,omitempty"`
	// Breaker is nil unless it is open.
	Breaker *OpenBreaker `json:"breaker,omitempty"`
	// Skip is the reply to a [SkipRequest].
	Skip *SkipReply `json:"skip,omitempty"`
	// Events is the reply to an [EventsRequest].
	Events map[uint64]EventStatus `json:"events,omitempty"`
}

func (s *Status) addf(format string, args ...any) {
	s.Problems = append(s.Problems, fmt.Sprintf(format, args...))
}

func nameOf(sequence uint64) string {
	if sequence > timerstore.SequenceBase {
		return fmt.Sprint("timer ", sequence)
	}
	return fmt.Sprint("event ", sequence)
}

// onLiveMessage replies to a request with the status, after it has taken any [SkipRequest] or
// [EventsRequest] in the body. Any other message is a notification, or with a body announces a [Replay].
func (b *Binding) onLiveMessage(msg *nats.Msg) {
	switch {
	case msg.Reply != "":
		status := b.status()
		if request := new(SkipRequest); json.Unmarshal(msg.Data, request) == nil && request.Sequence > 0 {
			status.Skip = b.skip(*request)
		}
		if request := new(EventsRequest); json.Unmarshal(msg.Data, request) == nil && len(request.Events)+len(request.Redrives) > 0 {
			status.Events = b.describeEvents(*request)
		}
		if body, err := json.Marshal(status); err == nil {
			_ = msg.Respond(body) // If this fails, the requester sees no binding here.
		}
	case len(msg.Data) > 0:
		b.replays.add(msg.Data)
		b.processor.recent.forget()
		b.retention.backlog.Forget()
	default:
		notify(b.wakeRedrives)
		notify(b.wakeTimers)
		notify(b.wakeOrdered)
		b.processor.breaker.notify()
	}
}

func (b *Binding) status() Status {
	status := Status{Host: process.Name(), Version: b.cfg.Version, Breaker: b.Breaker()}
	standby, warnings, err := b.Health()
	status.Standby = standby
	if err != nil {
		status.Stalled = err.Error()
	}
	status.Streak, status.StreakReason = b.health.streak.read()
	for _, problem := range append([]error{err, budget.Problem()}, warnings...) {
		if problem != nil {
			status.addf("%v", problem)
		}
	}
	b.health.mu.Lock()
	source, session, last := b.health.source, b.health.session, b.health.lastFailure
	b.health.mu.Unlock()
	if source != nil {
		status.Held = source.Held()
	}
	if session != nil {
		session.describe(&status, b.cfg.Source.Durable.Config.MaxAckPending)
	}
	if status.RedriveFailed, status.TimerFailed = last.redriven, last.timer; last.attempt > 0 {
		status.LastFailure = fmt.Sprintf("%s of %s failed attempt %d, %v ago: %.1000s",
			nameOf(last.sequence), escape.Quote(fmt.Sprintf("%.200s", last.entity)), last.attempt, time.Since(last.at).Round(time.Second), last.reason)
	}
	return status
}

// RequestStatuses asks every binding that listens on a subject for its status. skip may be nil.
func RequestStatuses(ctx context.Context, conn *nats.Conn, subject string, skip *SkipRequest) ([]Status, error) {
	var body []byte
	if skip != nil {
		body, _ = json.Marshal(skip) // A number and a string always encode.
	}
	return requestStatuses(ctx, conn, subject, body)
}

// RequestEvents is [RequestStatuses] with a question about events, which an older binding ignores.
func RequestEvents(ctx context.Context, conn *nats.Conn, subject string, request EventsRequest) ([]Status, error) {
	body, _ := json.Marshal(request) // Numbers always encode.
	return requestStatuses(ctx, conn, subject, body)
}

func requestStatuses(ctx context.Context, conn *nats.Conn, subject string, body []byte) ([]Status, error) {
	const firstWait, nextWait = 2 * time.Second, 150 * time.Millisecond
	replies, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = replies.Unsubscribe() }()
	if err := conn.PublishRequest(subject, replies.Subject, body); err != nil {
		return nil, err
	}
	var all []Status
	for wait := firstWait; ctx.Err() == nil; wait = nextWait {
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
