package host

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/rita-host/rita-host/host/internal/dispatch"
	"github.com/rita-host/rita-host/host/internal/pull"
	"github.com/rita-host/rita-host/host/internal/timerstore"
)

const (
	// skipSearch is how long a skip waits for an event that no host holds.
	skipSearch = 3 * time.Second
	// skipLimit is how long it waits for one that is running.
	skipLimit = time.Minute
)

// SkipEvent dead-letters one unfinished event, redrive or timer, by the sequence in its [Outcome],
// and returns the dead letter's ID. It stores one whatever DeadLetters says. A bound
// process does the work, and first waits up to a minute for an attempt that is running.
func (s *Store) SkipEvent(ctx context.Context, reactor string, sequence uint64) (uint64, error) {
	if err := s.requireScope(); err != nil {
		return 0, err
	}
	letter, err := s.skipEvent(ctx, reactor, sequence)
	return letter, s.reactorError(fmt.Sprintf("skip event %d of", sequence), reactor, err)
}

func (s *Store) skipEvent(ctx context.Context, reactor string, sequence uint64) (uint64, error) {
	durable, err := s.readOwnDurable(ctx, reactor)
	if err != nil {
		return 0, err
	}
	redeliver, err := s.locateUnfinished(ctx, durable, sequence)
	if err != nil {
		return 0, err
	}
	request := &dispatch.SkipRequest{Sequence: sequence, ID: nuid.Next()}
	began, lastHeld, hasRedelivered := time.Now(), time.Now(), false
	for time.Since(lastHeld) < skipSearch {
		// This takes 150 ms if any binding replies.
		bindings, err := dispatch.RequestStatuses(ctx, s.js.Conn(), s.sideStream.Reactor(reactor).LiveSubject(), request)
		if err != nil {
			return 0, err
		}
		reply, err := mergeSkipReplies(bindings)
		switch {
		case err != nil || reply.Letter > 0:
			return reply.Letter, err
		case reply.Held && time.Since(began) > skipLimit:
			return 0, errors.New("a host holds it and has not got to it, as its handlers are still running; try again")
		case reply.Held:
			lastHeld, hasRedelivered = time.Now(), false
		case !hasRedelivered:
			if hasRedelivered = true; s.fromDurable(&durable.Config).runOrder() == OrderNone {
				err = redeliver()
			}
		}
		if err != nil {
			return 0, err
		}
	}
	return 0, errors.New("no host got it, so it is finished, is not among the reactor's events, or waits for a free handler; see what is stuck with reactor info")
}

// locateUnfinished refuses an event that cannot be stuck. It returns the function that ends the
// retry delay of the event, or of its redrive, on the server.
func (s *Store) locateUnfinished(ctx context.Context, durable *jetstream.ConsumerInfo, sequence uint64) (redeliver func() error, _ error) {
	records := s.sideStream.Reactor(durable.Name)
	redrive, err := records.FindRedrive(ctx, sequence)
	switch {
	case err != nil:
		return nil, err
	case durable.Paused:
		return nil, errors.New("it is paused, so no host gets the event; resume it first")
	case redrive > 0:
		return func() error {
			redrives, err := records.RedriveDurable(ctx, &durable.Config)
			if err != nil {
				return err
			}
			return pull.Redeliver(s.js.Conn(), redrives, redrive)
		}, nil
	case sequence > timerstore.SequenceBase:
		return func() error {
			timers, err := s.timersOf(durable.Name).Durable(ctx)
			if err != nil {
				return fmt.Errorf("cannot read its timers: %s", err) //nolint:errorlint // The reactor itself is not missing.
			}
			return pull.Redeliver(s.js.Conn(), timers, sequence-timerstore.SequenceBase)
		}, nil
	case sequence > durable.Delivered.Stream:
		return nil, fmt.Errorf("the reactor has only come to event %d, so this one is not stuck", durable.Delivered.Stream)
	case sequence <= dispatch.Floor(durable):
		return nil, errors.New("the reactor has finished it, or it is before the reactor's start")
	}
	return func() error { return pull.Redeliver(s.js.Conn(), durable, sequence) }, nil
}

func mergeSkipReplies(bindings []dispatch.Status) (merged dispatch.SkipReply, _ error) {
	var older string
	for _, b := range bindings {
		if b.Skip == nil {
			older = b.Host
			continue
		}
		merged = dispatch.SkipReply{Letter: max(merged.Letter, b.Skip.Letter), Held: merged.Held || b.Skip.Held, Behind: max(merged.Behind, b.Skip.Behind)}
	}
	switch {
	case merged.Letter > 0:
	case len(bindings) == 0:
		return merged, errors.New("no host is bound, and a host must store the dead letter; start one")
	case older != "":
		return merged, fmt.Errorf("the host %q is too old to skip events; upgrade it", older)
	case merged.Behind > 0:
		return merged, fmt.Errorf("it only waits behind event %d; skip that one", merged.Behind)
	}
	return merged, nil
}
