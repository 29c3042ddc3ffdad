package host

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host/internal/sidestore"
)

// Cause says why an event was dead-lettered.
type Cause string

// The causes of a dead letter.
const (
	CauseRejected    Cause = sidestore.Rejected    // the handler Termed it
	CauseExhausted   Cause = sidestore.Exhausted   // it ran out of attempts
	CauseUndecodable Cause = sidestore.Undecodable // it could not be given to the handler
	CauseSkipped     Cause = sidestore.Skipped     // an operator skipped it
	// CauseDamaged is a dead letter that another tool has partly deleted or altered. It has only
	// ID, Reactor and Reason, and can only be purged.
	CauseDamaged Cause = "damaged"
)

// DeadLetter is an event that a reactor has terminated, stored whole.
type DeadLetter struct {
	// ID is unique within the store, and rises with time. An event that fails
	// again gets a new dead letter, which replaces any older one.
	ID      uint64
	Reactor string
	Cause   Cause
	// Reason is the last attempt's error, up to 4,096 characters.
	Reason string
	// Fault is empty unless the handler crashed or exceeded a limit.
	Fault    abi.Fault
	Attempts int
	// Time is when the event was dead-lettered.
	Time time.Time
	// Version is the label from [WithVersion]: for the command, the module's digest.
	Version string
	// Event is as the handler got it. An undecodable one has only Subject, Tenant,
	// Data, Sequence and Time.
	Event Event
	// Header holds the headers of the event's message.
	Header map[string][]string
}

// DeadLetters returns a reactor's dead letters with an ID above after, oldest first, in
// bounded memory. It leaves out those stored after its start. Dead letters outlive
// their reactor, and a tenant scope sees only its own.
func (s *Store) DeadLetters(ctx context.Context, reactor string, after uint64) iter.Seq2[*DeadLetter, error] {
	return func(yield func(*DeadLetter, error) bool) {
		for letter, err := range s.sideStream.Reactor(reactor).DeadLetters(ctx, after) {
			more := true
			switch {
			case errors.Is(err, sidestore.ErrDamaged):
				more = yield(damagedDeadLetter(reactor, letter.ID, err), nil)
			case err != nil:
				more = yield(nil, s.reactorError("list the dead letters of", reactor, err))
			case inScope(s.layout, letter.Message.Subject):
				more = yield(s.toDeadLetter(reactor, letter), nil)
			}
			if !more {
				return
			}
		}
	}
}

// CountDeadLetters counts a reactor's dead letters, of all tenants.
func (s *Store) CountDeadLetters(ctx context.Context, reactor string) (uint64, error) {
	n, err := s.sideStream.Reactor(reactor).CountDeadLetters(ctx)
	return n, s.reactorError("count the dead letters of", reactor, err)
}

// DeadLetter reads one dead letter, or returns [ErrDeadLetterNotFound].
func (s *Store) DeadLetter(ctx context.Context, reactor string, id uint64) (*DeadLetter, error) {
	letter, err := s.readDeadLetter(ctx, reactor, id)
	if errors.Is(err, sidestore.ErrDamaged) {
		return damagedDeadLetter(reactor, id, err), nil
	}
	if err != nil {
		return nil, s.deadLetterError("read", reactor, id, err)
	}
	return s.toDeadLetter(reactor, letter), nil
}

// Redrive has the reactor, and no other, run a dead letter's event again with a fresh
// attempt count. The dead letter is removed once the redrive is stored, and the event
// runs when the reactor is bound. It is safe to repeat after an error.
func (s *Store) Redrive(ctx context.Context, reactor string, id uint64) error {
	if err := s.requireScope(); err != nil {
		return err
	}
	letter, err := s.readDeadLetter(ctx, reactor, id)
	var durable *jetstream.ConsumerInfo
	if err == nil {
		durable, err = s.readOwnDurable(ctx, reactor)
	}
	if err == nil {
		err = s.sideStream.Reactor(reactor).Redrive(ctx, letter, &durable.Config)
	}
	return s.deadLetterError("redrive", reactor, id, err)
}

// PurgeDeadLetter deletes a dead letter, even one that cannot be read.
func (s *Store) PurgeDeadLetter(ctx context.Context, reactor string, id uint64) error {
	if err := s.requireScope(); err != nil {
		return err
	}
	letter, err := s.readDeadLetter(ctx, reactor, id)
	if err == nil || errors.Is(err, sidestore.ErrDamaged) {
		err = s.sideStream.Reactor(reactor).Delete(ctx, letter)
	}
	return s.deadLetterError("purge", reactor, id, err)
}

// PurgeDeadLetters deletes the dead letters with an ID above after and up to through for
// which match returns true, much faster than [Store.PurgeDeadLetter] would. It calls match
// oldest first. It returns how many it deleted, also with an error.
func (s *Store) PurgeDeadLetters(ctx context.Context, reactor string, after, through uint64, match func(*DeadLetter) bool) (int, error) {
	if err := s.requireScope(); err != nil {
		return 0, err
	}
	n, err := s.sideStream.Reactor(reactor).Purge(ctx, after, through, func(letter *sidestore.DeadLetter, damage error) bool {
		if damage != nil {
			return match(damagedDeadLetter(reactor, letter.ID, damage))
		}
		return inScope(s.layout, letter.Message.Subject) && match(s.toDeadLetter(reactor, letter))
	})
	return n, s.reactorError("purge the dead letters of", reactor, err)
}

func (s *Store) readDeadLetter(ctx context.Context, reactor string, id uint64) (*sidestore.DeadLetter, error) {
	letter, err := s.sideStream.Reactor(reactor).DeadLetter(ctx, id)
	if errors.Is(err, sidestore.ErrNotFound) || err == nil && !inScope(s.layout, letter.Message.Subject) {
		return nil, ErrDeadLetterNotFound
	}
	return letter, err
}

func (s *Store) deadLetterError(verb, reactor string, id uint64, err error) error {
	return s.reactorError(fmt.Sprintf("%s dead letter %d of", verb, id), reactor, err)
}

func damagedDeadLetter(reactor string, id uint64, why error) *DeadLetter {
	return &DeadLetter{ID: id, Reactor: reactor, Cause: CauseDamaged, Reason: why.Error()}
}

func (s *Store) toDeadLetter(reactor string, letter *sidestore.DeadLetter) *DeadLetter {
	ev := new(Event)
	if s.decode(ev, reactor, letter.Message, letter.Sequence, letter.Stored) != nil {
		ev = &Event{Subject: letter.Message.Subject, Data: letter.Message.Data, Sequence: letter.Sequence, Time: letter.Stored}
		ev.Tenant = s.layout.OwnerOf([]string{ev.Subject + "."}).Tenant
	}
	if ev.Timer {
		letter.Message.Header = nil // They are only the server's.
	}
	return &DeadLetter{
		ID: letter.ID, Reactor: reactor, Cause: Cause(letter.Cause), Reason: letter.Reason, Fault: abi.Fault(letter.Fault),
		Attempts: letter.Attempts, Time: letter.Time, Version: letter.Version, Event: *ev, Header: letter.Message.Header,
	}
}
