package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rita-host/rita-host/internal/inspect"
	"github.com/rita-host/rita-host/internal/jsutil"
)

const (
	followInterval = 250 * time.Millisecond
	// recheckInterval is how often unsettled events are read again.
	recheckInterval = time.Second
)

// followStore prints new events and changed outcomes until ctx ends. It polls, so that it
// leaves nothing on the server and needs no recovery after a reconnect.
func (l *eventLister) followStore(ctx context.Context) error {
	l.log.Info("following; press Ctrl-C to stop", "from", l.query.From)
	var rechecked time.Time
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(followInterval):
		}
		var err error
		if len(l.unsettled) > 0 && time.Since(rechecked) >= recheckInterval {
			err, rechecked = l.printChanges(ctx), time.Now()
		}
		if err == nil {
			err = l.listNew(ctx)
		}
		if err != nil && !jsutil.IsTransient(err) {
			return err
		}
		if err != nil && !failing {
			l.log.Warn("cannot read the store; retrying", "error", err)
		}
		failing = err != nil
	}
}

func (l *eventLister) listNew(ctx context.Context) error {
	last, err := l.store.LastSequence(ctx)
	switch {
	case err != nil:
		return err
	case last < l.query.Through:
		return fmt.Errorf("the store now ends at sequence %d and not %d, so it was replaced or has lost events; run the command again", last, l.query.Through)
	case last < l.query.From:
		return nil
	}
	l.query.Through = last
	return l.list(ctx)
}

// watch keeps an event for [eventLister.printChanges] unless it is settled. An event file has each event once.
func (l *eventLister) watch(ev listedEvent) {
	mayChange := func(o inspect.Outcome) bool {
		return o.Stage != inspect.Done && o.Stage != inspect.DeadLettered && o.Stage != inspect.BeforeStart
	}
	if !l.follow || l.asJSON || !slices.ContainsFunc(ev.outcomes, mayChange) {
		return
	}
	ev.Data, ev.Body, ev.Header, ev.Meta = nil, nil, nil, nil
	l.unsettled = append(l.unsettled[max(len(l.unsettled)+1-pageEvents, 0):], ev)
}

// printChanges prints a row for each outcome of an unsettled event that has changed.
func (l *eventLister) printChanges(ctx context.Context) error {
	watched := l.unsettled
	page := make([]*inspect.Event, len(watched))
	for i, ev := range watched {
		page[i] = ev.Event
	}
	outcomes, err := l.store.Outcomes(ctx, l.query.Reactor, page)
	if err != nil {
		return err
	}
	l.unsettled = nil
	for i, ev := range watched {
		changed := slices.DeleteFunc(slices.Clone(outcomes[i]), func(o inspect.Outcome) bool { return slices.Contains(ev.outcomes, o) })
		if len(changed) > 0 {
			l.printer.addRows(listedEvent{ev.Event, changed})
		}
		l.watch(listedEvent{ev.Event, outcomes[i]})
	}
	return l.printer.flush()
}
