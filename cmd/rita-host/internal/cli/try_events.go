package cli

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/host"
	"github.com/rita-host/rita-host/internal/inspect"
	"github.com/rita-host/rita-host/internal/rita"
)

// pastEvents chooses the events of the try command. The zero value chooses all of the reactor's.
type pastEvents struct {
	since       time.Time
	from        uint64
	limit       int
	deadLetters bool
}

func (p *pastEvents) addFlags(cmd *cobra.Command) {
	set := cmd.Flags()
	set.Func("since", "only events stored, or dead-lettered, at or after this `TIME`, or this long ago, such as 24h", parseInto(&p.since, parseTimeOrAge))
	set.Func("from", "only events from this `SEQUENCE` on", parseInto(&p.from, func(s string) (uint64, error) {
		sequence, err := strconv.ParseUint(s, 10, 63)
		if err != nil || sequence == 0 {
			return 0, errors.New("write a sequence, which is a whole number from 1")
		}
		return sequence, nil
	}))
	_ = cmd.RegisterFlagCompletionFunc("from", cobra.NoFileCompletions) // The flag exists.
	set.Func("limit", "only the first `N` events", parseInto(&p.limit, parseCount))
	set.BoolVar(&p.deadLetters, "dead-letters", false, "try the reactor's dead letters, in place of the store's events")
}

func (p pastEvents) noneError(reactor string) error {
	what, fix := "events", "check its filters with rita-host events"
	if p.deadLetters {
		what, fix = "dead letters", "see rita-host dlq list"
	}
	if p.from != 0 || !p.since.IsZero() {
		fix = "start earlier with --since or --from"
	}
	return fmt.Errorf("%q has no %s to try, so nothing was compared; %s", reactor, what, fix)
}

// read returns the events as a handler would get them, oldest first. It ends after an error.
func (p pastEvents) read(ctx context.Context, t *target, store *host.Store, reactor config.Reactor) iter.Seq2[*abi.Event, error] {
	source := p.stored(ctx, store, reactor)
	if p.deadLetters {
		source = p.deadLettered(ctx, store, t.name)
	}
	return func(yield func(*abi.Event, error) bool) {
		count, skipped := 0, 0
		for ev, err := range source {
			if ev == nil && err == nil {
				skipped++
			} else if count++; !yield(ev, err) || err != nil || count == p.limit {
				break
			}
		}
		if skipped > 0 {
			t.log.Warn("left out messages that cannot be decoded, as no handler would get them", "count", skipped)
		}
	}
}

// stored returns each event as on its first attempt, and nil for an undecodable one.
func (p pastEvents) stored(ctx context.Context, store *host.Store, reactor config.Reactor) iter.Seq2[*abi.Event, error] {
	return func(yield func(*abi.Event, error) bool) {
		query := inspect.Query{Filters: rita.FiltersFor(reactor.Durable.Filters, reactor.Durable.Schedule), From: p.from, Since: p.since}
		layout := reactor.Store.Layout()
		for stored, err := range inspect.Of(store).Events(ctx, query) {
			var ev *abi.Event
			if err == nil && stored.Undecodable == nil {
				ev = &stored.Event
				ev.Attempt, ev.IdempotencyKey = 1, layout.IdempotencyKey(reactor.Name(), ev)
			}
			if !yield(ev, err) {
				return
			}
		}
	}
}

// deadLettered returns each event as on its last attempt, and nil for an undecodable one.
func (p pastEvents) deadLettered(ctx context.Context, store *host.Store, reactor string) iter.Seq2[*abi.Event, error] {
	return func(yield func(*abi.Event, error) bool) {
		for letter, err := range store.DeadLetters(ctx, reactor, 0) {
			var ev *abi.Event
			switch {
			case err != nil, letter.Cause == host.CauseDamaged:
			case letter.Time.Before(p.since) || letter.Event.Sequence < p.from:
				continue
			case letter.Cause != host.CauseUndecodable:
				ev = &letter.Event
				ev.Attempt = max(letter.Attempts, 1)
				ev.Redelivered = ev.Redelivered || ev.Attempt > 1
			}
			if !yield(ev, err) {
				return
			}
		}
	}
}
