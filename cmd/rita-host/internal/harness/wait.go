package harness

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/events"
	"github.com/rita-host/rita-host/internal/inmem"
)

// isWait reports whether a case has "wait", and no event of any form.
func isWait(members []events.Member) bool {
	has := func(key string) bool { return events.HasKey(members, key) }
	return has("wait") && !slices.ContainsFunc([]string{"entity", "type", "event"}, has) && !events.IsMessage(members)
}

// readWait reads a case that only moves time.
func (c *Case) readWait(members []events.Member) error {
	expect := c.expect.effectFields()
	for key := range c.expect.statusFields() {
		expect[key] = func(json.RawMessage) error {
			return errors.New(`this case has no event; move it into the timer's entry of "fired"`)
		}
	}
	known := c.callFields()
	known["tenant"], known["expect"] = textInto(&c.tenant), expect.read
	delete(known, "clock")
	if err := known.readAll(members); err != nil {
		return err
	}
	c.name = cmp.Or(c.name, "wait "+c.wait.String())
	return nil
}

// wait moves time as the case asks, and delivers each timer that falls due.
func (r *Runner) wait(ctx context.Context, d *differences, c *Case, got *observed, shown *Effects) {
	if c.wait == nil {
		return
	}
	age := func(step time.Duration) {
		if r.state != nil {
			r.state.Age(step)
		}
	}
	layout := r.reactor.Store.Layout()
	err := r.timers.Advance(ctx, *c.wait, age, func(key string, ev *abi.Event) {
		ev.Subject, ev.IdempotencyKey = inmem.Subject(layout, ev), idempotencyKey(layout, r.reactor.Name(), ev)
		_, err := r.deliver(ctx, &Case{event: ev})
		fired := firing{key, *ev, err}
		got.fired = append(got.fired, fired)
		shown.addFiring(r.secrets, fired)
		r.collect(got, shown)
	})
	if err != nil {
		d.add("wait", err.Error(), fmt.Sprint("at most ", inmem.MaxFired, " timers in one wait"))
	}
}
