package host

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host/internal/side"
)

// Cause says why an event was given up.
type Cause string

// The causes of a dead letter.
const (
	CauseRejected    Cause = side.Rejected    // the handler Termed it
	CauseExhausted   Cause = side.Exhausted   // it ran out of attempts
	CauseUndecodable Cause = side.Undecodable // it could not be given to the handler
	// CauseDamaged is a letter that something else has cut or altered. It has only
	// ID, Reactor and Reason, and can only be purged.
	CauseDamaged Cause = "damaged"
)

// DeadLetter is an event that a reactor has given up, kept whole.
type DeadLetter struct {
	// ID is unique within the store, and rises with time. An event that fails
	// again gets a new letter, which replaces any older one.
	ID      uint64
	Reactor string
	Cause   Cause
	// Reason is the last attempt's error, up to 4,096 characters.
	Reason string
	// Fault is empty unless the handler broke.
	Fault    abi.Fault
	Attempts int
	// Time is when the event was given up.
	Time time.Time
	// Version is the label from [WithVersion]: for the command, the module's digest.
	Version string
	// Event is as the handler got it. An undecodable one has only Subject, Tenant,
	// Data, Sequence and Time.
	Event Event
	// Header holds the headers of the event's message.
	Header map[string][]string
}

// DeadLetters gives a reactor's letters with an ID above after, oldest first, in
// bounded memory. It leaves out those stored after its start. Letters outlive
// their reactor, and a tenant scope sees only its own.
func (s *Store) DeadLetters(ctx context.Context, reactor string, after uint64) iter.Seq2[*DeadLetter, error] {
	return func(yield func(*DeadLetter, error) bool) {
		for letter, err := range s.vault.Shelf(reactor).Letters(ctx, after) {
			switch {
			case errors.Is(err, side.ErrDamaged):
				if !yield(damagedLetter(reactor, letter.ID, err), nil) {
					return
				}
			case err != nil && !yield(nil, s.reactorError("list the dead letters of", reactor, err)):
				return
			case err == nil && s.layout.Sees(letter.Message.Subject) && !yield(s.deadLetter(reactor, letter), nil):
				return
			}
		}
	}
}

// CountDeadLetters counts a reactor's letters, of all tenants.
func (s *Store) CountDeadLetters(ctx context.Context, reactor string) (uint64, error) {
	n, err := s.vault.Shelf(reactor).CountLetters(ctx)
	return n, s.reactorError("count the dead letters of", reactor, err)
}

// DeadLetter reads one letter, or returns [ErrDeadLetterNotFound].
func (s *Store) DeadLetter(ctx context.Context, reactor string, id uint64) (*DeadLetter, error) {
	letter, err := s.readLetter(ctx, reactor, id)
	if errors.Is(err, side.ErrDamaged) {
		return damagedLetter(reactor, id, err), nil
	}
	if err != nil {
		return nil, s.letterError("read", reactor, id, err)
	}
	return s.deadLetter(reactor, letter), nil
}

// Redrive has the reactor, and no other, run a letter's event again with a fresh
// attempt count. The letter is removed once that is stored; the event runs when
// the reactor is bound. It is safe to repeat after an error.
func (s *Store) Redrive(ctx context.Context, reactor string, id uint64) error {
	if err := s.requireScope(); err != nil {
		return err
	}
	letter, err := s.readLetter(ctx, reactor, id)
	if err == nil {
		_, err = s.readOwnDurable(ctx, reactor)
	}
	if err == nil {
		err = s.vault.Shelf(reactor).Redrive(ctx, letter)
	}
	return s.letterError("redrive", reactor, id, err)
}

// PurgeDeadLetter removes a letter for good, also one that cannot be read.
func (s *Store) PurgeDeadLetter(ctx context.Context, reactor string, id uint64) error {
	if err := s.requireScope(); err != nil {
		return err
	}
	letter, err := s.readLetter(ctx, reactor, id)
	if err == nil || errors.Is(err, side.ErrDamaged) {
		err = s.vault.Shelf(reactor).Discard(ctx, letter)
	}
	return s.letterError("purge", reactor, id, err)
}

func (s *Store) readLetter(ctx context.Context, reactor string, id uint64) (*side.Letter, error) {
	letter, err := s.vault.Shelf(reactor).Letter(ctx, id)
	if errors.Is(err, side.ErrMissing) || err == nil && !s.layout.Sees(letter.Message.Subject) {
		return nil, ErrDeadLetterNotFound
	}
	return letter, err
}

func (s *Store) letterError(verb, reactor string, id uint64, err error) error {
	return s.reactorError(fmt.Sprintf("%s dead letter %d of", verb, id), reactor, err)
}

func damagedLetter(reactor string, id uint64, why error) *DeadLetter {
	return &DeadLetter{ID: id, Reactor: reactor, Cause: CauseDamaged, Reason: why.Error()}
}

func (s *Store) deadLetter(reactor string, letter *side.Letter) *DeadLetter {
	ev := new(Event)
	if s.decode(ev, reactor, letter.Message, letter.Sequence, letter.Stored) != nil {
		ev = &Event{Subject: letter.Message.Subject, Data: letter.Message.Data, Sequence: letter.Sequence, Time: letter.Stored}
		ev.Tenant = s.layout.OwnerOf([]string{ev.Subject + "."}).Tenant
	}
	return &DeadLetter{
		ID: letter.ID, Reactor: reactor, Cause: Cause(letter.Cause), Reason: letter.Reason, Fault: abi.Fault(letter.Fault),
		Attempts: letter.Attempts, Time: letter.Time, Version: letter.Version, Event: *ev, Header: letter.Message.Header,
	}
}
