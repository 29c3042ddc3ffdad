package harness

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/internal/inmem"
	"github.com/rita-host/rita-host/internal/rita"
)

// Complete fills in the fields that the cases omit, as the reactor's store would. It
// returns an error for an event that the store would not accept.
func Complete(cases []*Case, r config.Reactor) error {
	store := completer{reactor: r}
	for _, c := range cases {
		if err := store.completeCase(c); err != nil {
			return fmt.Errorf("line %d: %w", c.line, err)
		}
	}
	return nil
}

// completer numbers the events of a file.
type completer struct {
	reactor config.Reactor
	// last is the highest sequence so far, and timers counts the events that have none.
	last, timers uint64
}

func (s *completer) completeCase(c *Case) error {
	for i, past := range c.history {
		if err := s.completeEntry(past); err != nil {
			return fmt.Errorf("history: entry %d: %w", i+1, err)
		}
	}
	for _, entry := range c.entries() {
		if err := s.completeEntry(entry); err != nil {
			return err
		}
	}
	if len(c.entries()) == 0 {
		c.tenant = cmp.Or(c.tenant, s.reactor.Tenant)
		return nil
	}
	c.tenant = c.entries()[0].event.Tenant
	last := slices.MaxFunc(c.entries(), func(a, b *Case) int { return cmp.Compare(a.event.Sequence, b.event.Sequence) }).event
	hasTimer := slices.ContainsFunc(c.entries(), func(entry *Case) bool { return entry.event.Timer })
	for i, past := range c.history {
		if !hasTimer && past.event.Sequence >= last.Sequence {
			return fmt.Errorf(`history: entry %d has the sequence %d, which is not before the case's %d; give it a lower "sequence"`, i+1, past.event.Sequence, last.Sequence)
		}
	}
	return nil
}

func (s *completer) completeEntry(c *Case) error {
	r, layout := s.reactor, c.layoutIn(s.reactor.Store)
	if c.message != nil {
		if err := c.decodeMessage(layout); err != nil {
			return err
		}
	}
	ev, reactor := c.event, r.Name()
	if ev.Timer {
		s.timers++
		ev.Sequence, ev.ID = 0, cmp.Or(ev.ID, fmt.Sprint("timer-", s.timers))
	} else {
		ev.Sequence = cmp.Or(ev.Sequence, s.last+1)
		s.last = max(s.last, ev.Sequence)
	}
	if c.deadLetter != nil {
		reactor = c.deadLetter.reactor
	} else if err := completeEvent(ev, r, layout); err != nil {
		return err
	}
	ev.IdempotencyKey = cmp.Or(ev.IdempotencyKey, idempotencyKey(layout, reactor, ev))
	return nil
}

func idempotencyKey(layout rita.Layout, reactor string, ev *abi.Event) string {
	if ev.Timer {
		return rita.DeriveKey(reactor, ev.Subject, ev.ID)
	}
	return layout.IdempotencyKey(reactor, ev)
}

func allEntries(cases []*Case) (all []*Case) {
	for _, c := range cases {
		all = append(all, c.entries()...)
	}
	return all
}

func completeEvent(ev *abi.Event, r config.Reactor, layout rita.Layout) error {
	// An event with an explicit subject may come from a publisher that does not follow Rita's rules.
	if ev.Subject == "" && layout.Plain == "" && !ev.Timer {
		if err := rita.CheckEvent(ev); err != nil {
			return err
		}
	}
	ev.ID = cmp.Or(ev.ID, fmt.Sprint("event-", ev.Sequence))
	ev.Tenant = cmp.Or(ev.Tenant, r.Tenant)
	ev.Subject = cmp.Or(ev.Subject, inmem.Subject(layout, ev))
	return nil
}

// completeTime gives the case's event the current time if it has none. That is left until the
// case runs, so that the time agrees with the handler's clock.
func (c *Case) completeTime(clock time.Time) {
	if c.event.Time.IsZero() && c.deadLetter == nil {
		c.event.Time = cmp.Or(clock, time.Now())
	}
}
