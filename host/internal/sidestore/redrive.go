package sidestore

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/host/internal/pull"
	"github.com/rita-host/rita-host/internal/jsutil"
)

const kindRedrive = "redrive"

// Redrive stores a copy of a dead letter for the reactor to run, and only then
// deletes the dead letter. It is safe to repeat: a dead letter has one redrive.
func (s ReactorStore) Redrive(ctx context.Context, letter *DeadLetter, own *jetstream.ConsumerConfig) error {
	// If the server refuses the durable, the redrive would never run.
	if _, has := s.stream.hasRedriveDurable.Load(s.id); !has {
		if _, err := s.RedriveDurable(ctx, own); err != nil {
			return fmt.Errorf("cannot create the consumer for its redrives: %w", err)
		}
		_ = s.Upgrade(ctx) // If it has no room, the write says so.
		s.stream.hasRedriveDurable.Store(s.id, nil)
	}
	name := fmt.Sprint(kindRedrive, ".", letter.ID)
	// The message ID stops a repeat soon after the redrive has run, and the expected
	// sequence stops one while it still waits.
	_, err := s.write(ctx, name, letter, 0, jetstream.WithMsgID(s.id+"."+name), jetstream.WithExpectLastSequencePerSubject(0))
	if jsutil.IsConflict(err) {
		_, err = s.get(ctx, name)
		if errors.Is(err, ErrNotFound) {
			err = errors.New("another redrive of it is under way")
		}
	}
	if err != nil {
		return err
	}
	s.Notify()
	return s.Delete(ctx, letter)
}

// CountRedrives counts the unfinished redrives.
func (s ReactorStore) CountRedrives(ctx context.Context) (uint64, error) {
	return s.count(ctx, kindRedrive)
}

// HasRedrives reports whether there are any, and is cheaper than counting.
func (s ReactorStore) HasRedrives(ctx context.Context) (bool, error) {
	// A search makes the server visit every redrive, and each new one causes a call. The
	// newest runs last, so while it is there no search is needed.
	if sequence := s.lastRedrive.Swap(0); sequence > 0 {
		if msg, err := s.stream.get(ctx, sequence); err == nil && strings.HasPrefix(msg.Subject, s.prefix+kindRedrive) {
			s.lastRedrive.Store(sequence)
			return true, nil
		}
	}
	msg, err := s.get(ctx, kindRedrive+".*")
	if err == nil {
		s.lastRedrive.Store(msg.Sequence)
	}
	return err == nil, ignoreNotFound(err)
}

// FindRedrive returns the ID of an event's unfinished redrive, or 0.
func (s ReactorStore) FindRedrive(ctx context.Context, sequence uint64) (uint64, error) {
	for msg, err := range s.scan(ctx, kindRedrive, 0) {
		if err != nil {
			return 0, err
		}
		if letter, err := s.Assemble(ctx, msg.Sequence, msg.Data); err == nil && letter.Sequence == sequence {
			return letter.ID, nil
		}
	}
	return 0, nil
}

// RedriveDurable returns the durable that delivers the redrives, after giving it the
// AckWait and BackOff of the reactor's own.
func (s ReactorStore) RedriveDurable(ctx context.Context, own *jetstream.ConsumerConfig) (*jetstream.ConsumerInfo, error) {
	create := func(ctx context.Context, stream jetstream.Stream) (jetstream.Consumer, error) {
		return stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
			Durable: s.id, FilterSubject: s.filter(kindRedrive), AckPolicy: jetstream.AckExplicitPolicy,
			// The window is the server's default: 1,000, or any lower limit.
			MaxDeliver: -1, AckWait: own.AckWait, BackOff: own.BackOff,
			// A recreated durable has the same identity: finished redrives are deleted, so it repeats none.
			Metadata: map[string]string{pull.IdentityKey: s.id},
		})
	}
	consumer, err := request(ctx, s.stream, false, create)
	if jsutil.IsConsumerLimit(err) && jsutil.LiftConsumerLimit(ctx, s.stream.js, s.stream.cfg.Name) == nil {
		consumer, err = request(ctx, s.stream, false, create)
	}
	if err != nil {
		return nil, jsutil.ExplainConsumerLimit(s.stream.cfg.Name, err)
	}
	return consumer.CachedInfo(), nil
}

// DropFinishedRedrives deletes the redrives up to their durable's ack floor. A server that
// rebuilds its index after a crash can bring deleted ones back, and never delivers them.
func (s ReactorStore) DropFinishedRedrives(ctx context.Context, ackFloor uint64) error {
	for msg, err := range s.scan(ctx, kindRedrive, 0) {
		if err != nil || msg.Sequence > ackFloor {
			return err
		}
		letter, err := s.Assemble(ctx, msg.Sequence, msg.Data)
		if err == nil || errors.Is(err, ErrDamaged) { // Its parts may not have come back.
			s.stream.logger.Warn("removing a redrive that its durable has already acknowledged", "seq", letter.Sequence, "redrive", msg.Subject)
			err = s.Delete(ctx, letter)
		}
		if ignoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// Cleanup deletes the redrives' durable and turns the redrives back into dead letters,
// as they would otherwise run in the next reactor of this name. It reports whether
// it found any of these, and is safe to repeat.
func (s ReactorStore) Cleanup(ctx context.Context, retention time.Duration) (found bool, _ error) {
	err := s.stream.ifExists(ctx, func(ctx context.Context, stream jetstream.Stream) error {
		err := stream.DeleteConsumer(ctx, s.id)
		found = err == nil
		return err
	})
	if err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return found, err
	}
	for msg, err := range s.scan(ctx, kindRedrive, 0) {
		if err == nil {
			found, err = true, s.cancelRedrive(ctx, msg, retention)
		}
		if ignoreNotFound(err) != nil {
			return found, err
		}
	}
	// The state of a deleted reactor may be deleted too, and that is no loss.
	return found, errors.Join(s.Forget(ctx, nameState), s.DeleteBreaker(ctx))
}

func (s ReactorStore) cancelRedrive(ctx context.Context, msg *jetstream.RawStreamMsg, retention time.Duration) error {
	letter, err := s.Assemble(ctx, msg.Sequence, msg.Data)
	switch {
	case errors.Is(err, ErrDamaged):
		// It is moved as it is, and keeps its parts, to be listed as damaged.
		letter = &DeadLetter{ID: msg.Sequence}
		_, err = s.put(ctx, fmt.Sprint(kindDead, ".damaged-", msg.Sequence), msg.Data)
	case err == nil:
		_, err = s.PutDeadLetter(ctx, letter, retention)
	}
	if err != nil {
		return err
	}
	return s.Delete(ctx, letter)
}
