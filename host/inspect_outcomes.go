package host

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/rita-host/rita-host/host/internal/dispatch"
	"github.com/rita-host/rita-host/host/internal/pull"
	"github.com/rita-host/rita-host/internal/inspect"
	"github.com/rita-host/rita-host/internal/jsutil"
	"github.com/rita-host/rita-host/internal/rita"
)

const (
	// concurrentReactors is high because asking a reactor's hosts is mostly a wait.
	concurrentReactors = 64
	// maxRedrivesRead bounds the search for an event's redrive, which has no index.
	maxRedrivesRead = 5000
)

func (s inspector) CountAllDeadLetters(ctx context.Context) (uint64, error) {
	n, err := s.sideStream.CountDeadLetters(ctx)
	if err != nil {
		return 0, fmt.Errorf("count the dead letters of store %q: %w", s.layout.Store, jsutil.Opaque(err))
	}
	return n, nil
}

func (s inspector) Outcomes(ctx context.Context, reactor string, events []*inspect.Event) ([][]inspect.Outcome, error) {
	durables, err := s.durables(ctx, reactor)
	if err != nil {
		return nil, fmt.Errorf("read the reactors of store %q: %w", s.layout.Store, jsutil.Opaque(err))
	}
	byReactor := make([]map[uint64]inspect.Outcome, len(durables))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(concurrentReactors)
	for i, durable := range durables {
		reads.Go(func() (err error) {
			subjects := pull.Subjects(&durable.Config)
			matching := slices.DeleteFunc(slices.Clone(events), func(ev *inspect.Event) bool { return !rita.Selects(subjects, ev.Subject) })
			if len(matching) > 0 {
				byReactor[i], err = s.outcomesIn(ctx, durable, matching)
			}
			return s.reactorError("read", durable.Name, err)
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	all := make([][]inspect.Outcome, len(events))
	for i, ev := range events {
		for j, durable := range durables {
			if outcome, matches := byReactor[j][ev.Sequence]; matches {
				outcome.Reactor = durable.Name
				all[i] = append(all[i], outcome)
			}
		}
	}
	return all, nil
}

// durables returns the named durable, or all for "", sorted by name.
func (s inspector) durables(ctx context.Context, name string) ([]*jetstream.ConsumerInfo, error) {
	if name != "" {
		durable, err := s.readDurable(ctx, name)
		return []*jetstream.ConsumerInfo{durable}, err
	}
	all, leaderless, err := jsutil.Consumers(ctx, s.js, s.layout.Stream())
	if len(leaderless) > 0 {
		s.logger.Warn("the outcomes lack consumers that have no leader; check that their nodes are up", "store", s.layout.Store, "consumers", leaderless)
	}
	all = slices.DeleteFunc(all, func(c *jetstream.ConsumerInfo) bool { return c.Config.Durable == "" })
	slices.SortFunc(all, func(a, b *jetstream.ConsumerInfo) int { return cmp.Compare(a.Name, b.Name) })
	return all, err
}

// outcomesIn reads in the order in which an event moves: durable, hosts, dead letters. A dead letter
// is stored before its event is finished, so a failed event is never taken for a done one.
func (s inspector) outcomesIn(ctx context.Context, durable *jetstream.ConsumerInfo, events []*inspect.Event) (map[uint64]inspect.Outcome, error) {
	outcomes := map[uint64]inspect.Outcome{}
	var open []uint64
	for _, ev := range events {
		var decided bool
		if outcomes[ev.Sequence], decided = outcomeByDurable(durable, ev); !decided {
			open = append(open, ev.Sequence)
		}
	}
	if len(open) > 0 {
		bindings, err := s.askHosts(ctx, durable.Name, dispatch.EventsRequest{Events: open})
		if err != nil {
			return nil, err
		}
		unfinished := false
		if slices.ContainsFunc(open, func(sequence uint64) bool { return outcomeByHosts(bindings, sequence, false).Stage == inspect.Unknown }) {
			if unfinished, err = s.noneFinishedEarly(ctx, durable); err != nil {
				return nil, err
			}
		}
		for _, sequence := range open {
			outcomes[sequence] = outcomeByHosts(bindings, sequence, unfinished)
		}
	}
	return outcomes, s.addDeadLetters(ctx, durable, events, outcomes)
}

func (s inspector) askHosts(ctx context.Context, reactor string, request dispatch.EventsRequest) ([]dispatch.Status, error) {
	return dispatch.RequestEvents(ctx, s.js.Conn(), s.sideStream.Reactor(reactor).LiveSubject(), request)
}

// noneFinishedEarly reports whether the delivered events above the ack floor are just as many
// as the unacknowledged ones, so that each is unfinished.
func (s inspector) noneFinishedEarly(ctx context.Context, durable *jetstream.ConsumerInfo) (bool, error) {
	q := inspect.Query{Reactor: durable.Name, From: max(durable.AckFloor.Stream+1, durable.Config.OptStartSeq), Through: durable.Delivered.Stream}
	if start := positionOf(&durable.Config); start.New {
		q.Since = durable.Created
	} else {
		q.Since = start.Time
	}
	count := 0
	err := s.eachEvent(ctx, q, func(*inspect.Event) bool {
		count++
		return count <= durable.NumAckPending
	})
	return count == durable.NumAckPending, err
}

// addDeadLetters corrects the outcomes of the events that have a dead letter or a redrive. Each
// of those can turn into the other meanwhile, so the redrives are read both before and after.
func (s inspector) addDeadLetters(ctx context.Context, durable *jetstream.ConsumerInfo, events []*inspect.Event, outcomes map[uint64]inspect.Outcome) error {
	records, redriven := s.sideStream.Reactor(durable.Name), map[uint64]bool{}
	readAll, err := records.AddRedriven(ctx, redriven, maxRedrivesRead)
	mayHaveLetters := true
	if err == nil && len(events) > singleReads/10 {
		mayHaveLetters, err = records.HasDeadLetters(ctx)
	}
	if err != nil {
		return err
	}
	for i := 0; mayHaveLetters && i < len(events); i++ {
		ev := events[i]
		if letter, err := records.DeadLetterOf(ctx, ev.Sequence, ev.Stored); err != nil {
			return err
		} else if letter != nil {
			outcomes[ev.Sequence] = withDeadLetter(outcomes[ev.Sequence], letter)
		}
	}
	if readAll {
		if readAll, err = records.AddRedriven(ctx, redriven, maxRedrivesRead); err != nil {
			return err
		}
	}

	cfg := s.fromDurable(&durable.Config)
	var asked dispatch.EventsRequest
	for _, ev := range events {
		switch o := outcomes[ev.Sequence]; {
		case redriven[ev.Sequence] && o.DeadLetter == 0:
			asked.Redrives = append(asked.Redrives, ev.Sequence)
		case o.Stage == inspect.Done && !readAll:
			outcomes[ev.Sequence] = inspect.Outcome{Stage: inspect.Unknown, Note: fmt.Sprintf("done, or among more than %d waiting redrives", maxRedrivesRead)}
		case o.Stage == inspect.Done:
			outcomes[ev.Sequence] = inspect.Outcome{Stage: inspect.Done, Note: doneNote(cfg, durable.TimeStamp.Sub(ev.Stored))}
		}
	}
	if len(asked.Redrives) == 0 {
		return nil
	}
	bindings, err := s.askHosts(ctx, durable.Name, asked)
	for _, sequence := range asked.Redrives {
		o := outcomeByHosts(bindings, sequence, true)
		if o.Note = "redriven"; o.Attempt == 0 {
			o.Stage = inspect.Waiting
		}
		outcomes[sequence] = o
	}
	return err
}
