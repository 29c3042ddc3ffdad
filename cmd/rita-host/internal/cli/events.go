package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
	"github.com/rita-host/rita-host/host"
	"github.com/rita-host/rita-host/internal/inspect"
)

// The outcomes are read for a page of events at a time.
const (
	pageEvents = 1000
	pageBytes  = 8 << 20
)

// eventLister prints the events of one store with their outcomes.
type eventLister struct {
	*operator
	query  inspect.Query
	from   host.Position
	limit  int
	follow bool

	store   inspect.Store
	printer *eventPrinter
	// unsettled has the printed events whose outcomes a follower still expects to change.
	unsettled []listedEvent
}

// listedEvent is an event with the outcome in each reactor that matches it.
type listedEvent struct {
	*inspect.Event
	outcomes []inspect.Outcome
}

func (a *app) eventsCommand() *cobra.Command {
	l := &eventLister{operator: &operator{app: a, existing: true}}
	cmd := &cobra.Command{
		Use:   "events",
		Short: "List a store's events, and what each reactor did with them",
		Long: `Events lists a store's events, oldest first. For each reactor that an event matches, it
is done, waiting, in flight, retrying, dead-lettered or before start. It is unknown if
neither the server nor a running host can tell. Done means that the reactor has moved
past the event and has no dead letter of it.

With --json the output is an event file, which publish and test accept.`,
		Example: `  rita-host events --entity order.1234
  rita-host events --type order-placed --since 2h --json > events.json
  rita-host events --follow`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return withUsageHint(cmd, fmt.Errorf("events takes only flags; for an entity, write --entity %s", args[0]))
			} else if cmd.Flags().Changed("since") && cmd.Flags().Changed("from") {
				return withUsageHint(cmd, errors.New("give --since or --from, not both"))
			}
			return nil
		},
	}
	set := cmd.Flags()
	cmd.RunE = l.connect(func(ctx context.Context, _ []string) error {
		if l.follow && l.query.Entity == "" && !set.Changed("since") && !set.Changed("from") {
			l.from.New = true
		}
		return l.run(ctx)
	})
	set.Func("entity", "only events of this `ENTITY`, such as order.1001", parseInto(&l.query.Entity, notEmpty))
	set.Func("type", "only events of this `TYPE`", parseInto(&l.query.Type, notEmpty))
	set.Func("tenant", "only events of the tenant of this `NAME`", parseInto(&l.query.Tenant, notEmpty))
	set.Func("reactor", "only the events and outcomes of the reactor of this `NAME`", parseInto(&l.query.Reactor, notEmpty))
	set.Func("since", "only those stored at or after this `TIME`, or this long ago, such as 2h", parseInto(&l.from.Time, parseTimeOrAge))
	set.Func("from", "start at this `POSITION`: a sequence, a time with its zone, all, or new", parseInto(&l.from, config.ParsePosition))
	set.Func("limit", "only the first `N` that match", parseInto(&l.limit, parseCount))
	set.BoolVarP(&l.follow, "follow", "f", false, "keep printing new events; with no --entity, --since or --from, only those")
	return l.withFlags(cmd)
}

func notEmpty(value string) (string, error) {
	if value == "" {
		return "", errors.New("it is empty; give a value, or leave the flag out")
	}
	return value, nil
}

func (l *eventLister) run(ctx context.Context) error {
	if l.follow && l.ownsServer {
		return errors.New("no host is running, so no event can arrive, and --follow would keep a host from starting; start one with rita-host run")
	}
	store, err := l.eventStore(ctx)
	if err != nil {
		return err
	}
	l.printer = newEventPrinter(l.out, l.log, store, l.asJSON, l.follow)
	opened, err := l.openStore(ctx, store)
	if errors.Is(err, inspect.ErrNoStore) && !l.follow {
		l.log.Warn("the store does not exist on the server yet", "store", store.Name)
		return l.printer.close()
	} else if err != nil {
		return err
	}
	if l.store = inspect.Of(opened); l.query.Reactor == "" {
		// This warns of declared reactors that have no consumer, and so no outcomes.
		if _, err := l.resolver.list(ctx, store); err != nil {
			return err
		}
	}
	if l.query.Through, err = l.store.LastSequence(ctx); err != nil {
		return err
	}
	if l.query.From, l.query.Since = max(l.from.Sequence, 1), l.from.Time; l.from.New {
		l.query.From = l.query.Through + 1
	}
	if err = l.list(ctx); err == nil && l.follow {
		err = l.followStore(ctx)
	}
	switch {
	case errors.Is(err, errLimitReached), l.follow && ctx.Err() != nil:
		err = nil
	case err != nil && l.printer.count == 0:
		return err
	case err != nil:
		err = fmt.Errorf("the list is incomplete, with %s: %w", text.Count(l.printer.count, "event"), err)
	}
	return cmp.Or(err, l.printer.close())
}

// eventStore returns the store of --reactor, the one that --store names, or the default one.
func (l *eventLister) eventStore(ctx context.Context) (config.Store, error) {
	if l.query.Reactor != "" {
		t, err := l.find(ctx, l.query.Reactor, hasConsumer)
		if err != nil {
			return config.Store{}, err
		}
		return t.store, nil
	}
	store, err := l.file.Store(l.storeName)
	if err != nil {
		return store, fmt.Errorf("%w; choose one with --store", err)
	}
	return store, nil
}

var errLimitReached = errors.New("the limit is reached")

// list prints the events of the query. It moves query.From past them, so it can be repeated after an error.
func (l *eventLister) list(ctx context.Context) error {
	var page []*inspect.Event
	size, began := 0, time.Now()
	for ev, err := range l.store.Events(ctx, l.query) {
		if err != nil {
			return err
		}
		if l.limit > 0 && l.printer.count+len(page) == l.limit {
			if err := l.printPage(ctx, page); err != nil {
				return err
			}
			l.log.Info(fmt.Sprintf("there are more; continue with --from %d", ev.Sequence))
			return errLimitReached
		}
		page, size = append(page, ev), size+len(ev.Body)
		if len(page) == pageEvents || size > pageBytes || time.Since(began) > time.Second {
			if err := l.printPage(ctx, page); err != nil {
				return err
			}
			page, size, began = nil, 0, time.Now()
		}
	}
	if err := l.printPage(ctx, page); err != nil {
		return err
	}
	if l.query.From = max(l.query.From, l.query.Through+1); l.limit > 0 && l.printer.count == l.limit {
		return errLimitReached
	}
	return nil
}

func (l *eventLister) printPage(ctx context.Context, page []*inspect.Event) error {
	if len(page) == 0 {
		return nil
	}
	outcomes, err := l.store.Outcomes(ctx, l.query.Reactor, page)
	if err != nil {
		return err
	}
	for i, ev := range page {
		listed := listedEvent{ev, outcomes[i]}
		if err := l.printer.add(listed); err != nil {
			return err
		}
		l.query.From = ev.Sequence + 1
		l.watch(listed)
	}
	return l.printer.flush()
}
