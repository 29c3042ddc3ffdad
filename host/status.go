package host

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/host/internal/dispatch"
	"github.com/rita-host/rita-host/host/internal/pull"
	"github.com/rita-host/rita-host/internal/jsutil"
)

// ReactorStatus is a reactor as an operator sees it, over all processes.
type ReactorStatus struct {
	ReactorInfo
	// InFlight counts the unacknowledged events that run or wait in a host, and
	// Retrying the rest: those that wait for a backoff, or for a crashed host's AckWait.
	InFlight, Retrying int
	// DeadLetters counts the dead letters, and Redrives those that are redriven
	// and not yet finished.
	DeadLetters, Redrives uint64
	// Breaker is nil unless a bound process reports that the breaker is open.
	Breaker *OpenBreaker
	// Bindings has the processes that answered.
	Bindings []Binding
	// Problems says in sentences why the reactor is stuck or may have lost
	// events. They quote events and guests, so escape them for a terminal.
	Problems []string
}

// Binding is one process's binding of a reactor.
type Binding struct {
	// Host is the machine's name and the process ID.
	Host string
	// Version is the label from [WithVersion].
	Version string
	// Standby is true while another binding holds an ordered reactor's lease.
	Standby bool
}

// Status asks the server and every bound process about the reactor. With one
// bound, it takes at least 150 ms.
func (r *Reactor) Status(ctx context.Context) (*ReactorStatus, error) {
	status, err := r.status(ctx)
	return status, r.store.reactorError("read", r.name, err)
}

// OldestPending returns the time at which the reactor's oldest unfinished event was
// stored, or its oldest unfinished timer fell due. It returns the zero time if there is none.
func (r *Reactor) OldestPending(ctx context.Context) (time.Time, error) {
	oldest, err := r.oldestPending(ctx)
	return oldest, r.store.reactorError("read", r.name, err)
}

func (r *Reactor) oldestPending(ctx context.Context) (oldest time.Time, err error) {
	durable, err := r.store.readDurable(ctx, r.name)
	if err == nil && r.store.fromDurable(&durable.Config).hasTimers() {
		oldest, err = r.store.timersOf(r.name).OldestDue(ctx)
	}
	if err != nil || durable.NumPending == 0 && durable.NumAckPending == 0 {
		return oldest, err
	}
	stream, err := r.store.js.Stream(ctx, durable.Stream)
	if err != nil {
		return oldest, err
	}
	msg, err := jsutil.NextMsg(ctx, stream, pull.Subjects(&durable.Config), dispatch.Floor(durable)+1)
	if msg != nil && (oldest.IsZero() || msg.Time.Before(oldest)) {
		oldest = msg.Time
	}
	return oldest, err
}

func (r *Reactor) status(ctx context.Context) (*ReactorStatus, error) {
	durable, err := r.store.readDurable(ctx, r.name)
	if err != nil {
		return nil, err
	}
	records := r.store.sideStream.Reactor(r.name)
	bindings, err := dispatch.RequestStatuses(ctx, r.store.js.Conn(), records.LiveSubject(), nil)
	if err != nil {
		return nil, err
	}
	// The bindings have replied between two reads, and events move on meanwhile.
	before := durable
	if len(bindings) > 0 && before.NumAckPending > 0 {
		if durable, err = r.store.readDurable(ctx, r.name); err != nil {
			return nil, err
		}
	}
	status := &ReactorStatus{ReactorInfo: *r.store.infoOf(durable)}
	if status.DeadLetters, err = records.CountDeadLetters(ctx); err != nil {
		return nil, err
	}
	if status.Redrives, err = records.CountRedrives(ctx); err != nil {
		return nil, err
	}
	var dueTimers uint64
	if status.Config.hasTimers() {
		if dueTimers, err = r.store.timersOf(r.name).CountDue(ctx); err != nil {
			return nil, err
		}
	}
	status.addBindings(bindings, stillUnfinished(before, durable), dueTimers)
	unserved := len(bindings) == 0 && durable.NumWaiting == 0 && status.Pending+uint64(status.Unacknowledged)+status.Redrives+dueTimers > 0
	if len(bindings) == 0 {
		err = r.store.explainUnbound(ctx, status, durable, unserved)
	}
	if err == nil {
		err = r.diagnose(ctx, status, bindings, unserved)
	}
	return status, err
}

// stillUnfinished returns the most events that can have been unfinished at both reads.
func stillUnfinished(before, after *jetstream.ConsumerInfo) int {
	if after.AckFloor.Stream >= before.Delivered.Stream {
		return 0
	}
	return min(before.NumAckPending, after.NumAckPending)
}

func (s *ReactorStatus) addBindings(bindings []dispatch.Status, unfinished int, dueTimers uint64) {
	slices.SortFunc(bindings, func(a, b dispatch.Status) int { return strings.Compare(a.Host, b.Host) })
	held, active := 0, false
	for _, b := range bindings {
		s.Bindings = append(s.Bindings, Binding{b.Host, b.Version, b.Standby})
		held, active = held+b.Held, active || !b.Standby
		s.Retrying += b.Retrying + b.Missing
		if s.Breaker == nil {
			s.Breaker = (*OpenBreaker)(b.Breaker)
		}
	}
	// An ordered reactor's retries wait in its active host, and the others' on the server.
	if s.Config.runOrder() == OrderNone || !active || s.Paused {
		s.Retrying = max(unfinished-held, 0)
	}
	s.Retrying = min(s.Retrying, s.Unacknowledged)
	s.InFlight = s.Unacknowledged - s.Retrying

	if s.Paused {
		s.Problems = append(s.Problems, "it is paused; resume it")
	}
	if open := s.Breaker; open != nil {
		s.Problems = append(s.Problems, fmt.Sprintf("its breaker is open since %s, and closes when a probe succeeds; if only bad events are left to probe, skip them; the latest failure: %s",
			open.Since.UTC().Format(time.RFC3339), open.Reason))
	}
	if len(bindings) > 0 && !active {
		s.Problems = append(s.Problems, "every host stands by: the one with the lease does not answer, and another takes over within 15 seconds")
	}
	window := s.Config.MaxAckPending
	if s.Config.runOrder() == OrderNone && len(bindings) > 0 && window > 0 && s.Retrying >= window {
		s.Problems = append(s.Problems, fmt.Sprintf("the window of %d is full of events that wait for a retry, so no other is delivered", window))
	}
	for _, b := range bindings {
		for _, problem := range b.Problems {
			s.Problems = append(s.Problems, b.Host+": "+problem)
		}
		if (s.Retrying > 0 || s.Redrives > 0 && b.RedriveFailed || dueTimers > 0 && b.TimerFailed) && b.LastFailure != "" {
			s.Problems = append(s.Problems, b.Host+": "+b.LastFailure)
		}
	}
}

func (s *Store) explainUnbound(ctx context.Context, status *ReactorStatus, durable *jetstream.ConsumerInfo, unserved bool) error {
	if unserved {
		status.Problems = append(status.Problems, "events wait and no host is bound; start one, or see its log for why the reactor does not run")
	}
	if err := checkBindable(&durable.Config); err != nil {
		status.Problems = append(status.Problems, err.Error())
	}
	stream, err := s.js.Stream(ctx, s.layout.Stream())
	if err != nil {
		return err
	}
	warnings, err := dispatch.Warnings(ctx, stream, durable, status.Config.policy(), s.sideStream.Reactor(durable.Name))
	for _, warning := range warnings {
		status.Problems = append(status.Problems, warning.Error())
	}
	return err
}
