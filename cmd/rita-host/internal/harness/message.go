package harness

import (
	"cmp"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/events"
	"github.com/rita-host/rita-host/internal/rita"
)

// readMessage reads a NATS message, which may also have the keys of a case. Its event
// depends on the reactor's store, so [Complete] decodes it.
func (c *Case) readMessage(members []events.Member, known fields) (err error) {
	if c.message, err = events.ParseMessage(members, known.keys()); err != nil {
		return err
	}
	c.event, c.name = &abi.Event{}, c.message.Name()
	return known.readKnown(members)
}

// layoutIn returns the layout of the case's event. If the store is unknown, a CloudEvent
// is read as in a stream of CloudEvents, which takes every one.
func (c *Case) layoutIn(store config.Store) rita.Layout {
	if c.message != nil && c.message.IsCloudEvent() && !store.IsDeclared() {
		return rita.Layout{Plain: store.Name, CloudEvents: true}
	}
	return store.Layout()
}

// decodeMessage replaces the case's event by its message's, and keeps what the case's own keys set.
func (c *Case) decodeMessage(layout rita.Layout) error {
	ev, err := c.message.Event(layout)
	if err != nil {
		return err
	}
	own := c.event
	ev.Attempt, ev.Redelivered, ev.Redriven, ev.Replayed = own.Attempt, own.Redelivered, own.Redriven, own.Replayed
	ev.Sequence, ev.Subject, ev.IdempotencyKey = cmp.Or(own.Sequence, ev.Sequence), cmp.Or(own.Subject, ev.Subject), own.IdempotencyKey
	c.event = ev
	return nil
}
