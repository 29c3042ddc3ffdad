package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/host/internal/dispatch"
	"github.com/rita-host/rita-host/host/internal/pull"
	"github.com/rita-host/rita-host/internal/jsutil"
)

// PauseReactor stops deliveries and redrives to a reactor, on every host, until
// [Store.ResumeReactor]. Handlers that are running finish, and so do the events
// that an unordered reactor has prefetched. A pause outlasts updates and
// restarts.
func (s *Store) PauseReactor(ctx context.Context, name string) error {
	return s.control(ctx, "pause", name, func(*jetstream.ConsumerInfo) error {
		// The server's pause needs an end.
		_, err := s.js.PauseConsumer(ctx, s.layout.Stream(), name, time.Now().AddDate(100, 0, 0))
		return err
	})
}

// ResumeReactor ends a pause, if there is one.
func (s *Store) ResumeReactor(ctx context.Context, name string) error {
	return s.control(ctx, "resume", name, func(*jetstream.ConsumerInfo) error {
		_, err := s.js.ResumeConsumer(ctx, s.layout.Stream(), name)
		return err
	})
}

// ReplayPlan says what a replay does.
type ReplayPlan struct {
	// Sequence is where the reactor continues.
	Sequence uint64
	// Events counts the matching events from there.
	Events uint64
	// Repeated counts those of them that the reactor has had before, and Skipped
	// the unfinished ones before Sequence. Both can be off by the window.
	Repeated, Skipped uint64
}

// PlanReplay returns what [Store.ReplayReactor] would do, or why it would fail.
func (s *Store) PlanReplay(ctx context.Context, name string, from Position) (plan ReplayPlan, err error) {
	durable, err := s.readDurable(ctx, name)
	if err == nil {
		plan, err = s.planReplay(ctx, durable, from)
	}
	return plan, s.reactorError("replay", name, err)
}

// ReplayReactor moves a reactor, bound or not, back or forward to a position. Its
// config stays, and attempts count from 1 again. Events that it had moved past come with
// Replayed set. The server cannot move a durable to before its Start, nor at all if that was New.
func (s *Store) ReplayReactor(ctx context.Context, name string, from Position) error {
	return s.control(ctx, "replay", name, func(durable *jetstream.ConsumerInfo) error {
		plan, err := s.planReplay(ctx, durable, from)
		if err != nil {
			return err
		}
		if err := checkBindable(&durable.Config); err != nil {
			return err
		}
		if durable.Paused {
			return s.reset(ctx, name, plan.Sequence)
		}
		// The durable must not move on while its progress is recorded. If this process
		// dies, the pause ends by itself.
		if _, err := s.js.PauseConsumer(ctx, durable.Stream, name, durable.TimeStamp.Add(jsutil.RetryLimit)); err != nil {
			return err
		}
		err = s.reset(ctx, name, plan.Sequence)
		_, resumeErr := s.js.ResumeConsumer(context.WithoutCancel(ctx), durable.Stream, name)
		return cmp.Or(err, resumeErr)
	})
}

// reset records how far a paused durable has come, tells its bindings, and moves it.
func (s *Store) reset(ctx context.Context, name string, sequence uint64) error {
	durable, err := s.readDurable(ctx, name)
	if err != nil {
		return err
	}
	replay := dispatch.EncodeReplay(durable, sequence)
	metadata := map[string]string{}
	maps.Copy(metadata, durable.Config.Metadata)
	metadata[dispatch.ReplayKey], durable.Config.Metadata = string(replay), metadata
	if _, err := s.js.UpdateConsumer(ctx, durable.Stream, durable.Config); err != nil {
		return err
	}
	if err := s.js.Conn().Publish(s.sideStream.Reactor(name).LiveSubject(), replay); err != nil {
		return err
	}
	// After a reset to the start, a server that is just writing the durable's state can read the old one back.
	errNotMoved := errors.New("the server has not moved its durable; try again")
	retry := jsutil.RetryConfig{Limit: time.Second, If: func(err error) bool { return errors.Is(err, errNotMoved) }}
	return jsutil.Retry(ctx, retry, func(ctx context.Context) error {
		moved, err := s.js.ResetConsumerToSequence(ctx, durable.Stream, name, sequence)
		if err == nil && moved.Delivered.Stream >= sequence {
			return errNotMoved
		}
		return err
	})
}

func (s *Store) planReplay(ctx context.Context, durable *jetstream.ConsumerInfo, from Position) (ReplayPlan, error) {
	const instead = "; delete the reactor and create it with the start that you want"
	if err := from.check(); err != nil {
		return ReplayPlan{}, fmt.Errorf("the position %w", err)
	}
	stream, err := s.js.Stream(ctx, s.layout.Stream())
	if err != nil {
		return ReplayPlan{}, err
	}
	if err := featureReplay.check(&stream.CachedInfo().Config); err != nil {
		return ReplayPlan{}, err
	}
	switch info := stream.CachedInfo(); {
	case info.Config.Retention != jetstream.LimitsPolicy:
		return ReplayPlan{}, errors.New("its stream drops events once they are acknowledged, so there is nothing to go back to")
	case from.Sequence > info.State.LastSeq+1:
		return ReplayPlan{}, fmt.Errorf("sequence %d is past the stream's last event, %d", from.Sequence, info.State.LastSeq)
	}
	switch durable.Config.DeliverPolicy {
	case jetstream.DeliverAllPolicy, jetstream.DeliverByStartSequencePolicy, jetstream.DeliverByStartTimePolicy:
	default:
		return ReplayPlan{}, errors.New("it was created to start at the newest events, and the server cannot move such a durable" + instead)
	}

	plan, err := locate(ctx, stream, &durable.Config, from)
	if err != nil {
		return plan, err
	}
	first, err := locate(ctx, stream, &durable.Config, positionOf(&durable.Config))
	if err != nil {
		return plan, err
	}
	if plan.Sequence < first.Sequence {
		return plan, fmt.Errorf("it was created to start at sequence %d, and the server cannot move it to before that%s", first.Sequence, instead)
	}
	plan.Repeated = plan.Events - min(plan.Events, durable.NumPending)
	unfinished := durable.NumPending + uint64(durable.NumAckPending)
	plan.Skipped = unfinished - min(unfinished, plan.Events)
	return plan, nil
}

// locate finds a position's sequence, and counts the matching events from there.
func locate(ctx context.Context, stream jetstream.Stream, durable *jetstream.ConsumerConfig, at Position) (ReplayPlan, error) {
	found, err := jsutil.Peek(ctx, stream, at.applyTo(jetstream.ConsumerConfig{FilterSubjects: pull.Subjects(durable)}))
	if err != nil {
		return ReplayPlan{}, err
	}
	return ReplayPlan{Sequence: found.Delivered.Stream + 1, Events: found.NumPending}, nil
}

// control changes a durable of the scope, and notifies its bindings.
func (s *Store) control(ctx context.Context, verb, name string, change func(*jetstream.ConsumerInfo) error) error {
	if err := s.requireScope(); err != nil {
		return err
	}
	durable, err := s.readOwnDurable(ctx, name)
	if err == nil {
		err = change(durable)
	}
	if err == nil {
		s.sideStream.Reactor(name).Notify()
	}
	return s.reactorError(verb, name, err)
}
