package harness

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/internal/rita"
)

// Complete fills in the fields that the cases omit, as the reactor's store would. It
// returns an error for an event that the store would not accept.
func Complete(cases []*Case, r config.Reactor) error {
	var last uint64
	for _, c := range allEntries(cases) {
		layout := c.layoutIn(r.Store)
		if c.message != nil {
			if err := c.decodeMessage(layout); err != nil {
				return fmt.Errorf("line %d: %w", c.line, err)
			}
		}
		ev, reactor := c.event, r.Name()
		ev.Sequence = cmp.Or(ev.Sequence, last+1)
		last = max(last, ev.Sequence)
		if c.deadLetter != nil {
			reactor = c.deadLetter.reactor
		} else if err := completeEvent(ev, r, layout); err != nil {
			return fmt.Errorf("line %d: %w", c.line, err)
		}
		ev.IdempotencyKey = cmp.Or(ev.IdempotencyKey, layout.IdempotencyKey(reactor, ev))
	}
	return nil
}

func allEntries(cases []*Case) (all []*Case) {
	for _, c := range cases {
		all = append(all, c.entries()...)
	}
	return all
}

func completeEvent(ev *abi.Event, r config.Reactor, layout rita.Layout) error {
	// An event with an explicit subject may come from a publisher that does not follow Rita's rules.
	if ev.Subject == "" && layout.Plain == "" {
		if err := rita.CheckEvent(ev); err != nil {
			return err
		}
	}
	ev.ID = cmp.Or(ev.ID, fmt.Sprint("event-", ev.Sequence))
	ev.Tenant = cmp.Or(ev.Tenant, r.Tenant)
	ev.Subject = cmp.Or(ev.Subject, subjectOf(ev, layout))
	if ev.Time.IsZero() {
		ev.Time = time.Now()
	}
	return nil
}

func subjectOf(ev *abi.Event, layout rita.Layout) string {
	tokens := strings.Split(ev.Type, ".")
	switch {
	case layout.Plain == "" && ev.Tenant != "":
		tokens = slices.Insert(tokens, 0, "$ES", layout.Store, ev.Tenant, ev.Entity)
	case layout.Plain == "":
		tokens = slices.Insert(tokens, 0, "$ES", layout.Store, ev.Entity)
	case layout.EntityToken > 0 && layout.EntityToken <= len(tokens)+1 && ev.Entity != ev.Type:
		tokens = slices.Insert(tokens, layout.EntityToken-1, ev.Entity)
	}
	return strings.Join(tokens, ".")
}
