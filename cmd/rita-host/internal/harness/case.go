// Package harness runs a module against a file of cases, or against another module: in the production
// sandbox, with no side effect.
package harness

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/events"
)

const maxCasesText = 64 << 20

// Case is one delivery or one move of time, with its setup and its expectations.
type Case struct {
	line int
	name string
	// event is nil for a batch, and for a case that only waits.
	event *abi.Event
	// batch is set instead of event if the case is a batch. It has a case for each event.
	batch []*Case
	// deadLetter is set if the case is a dead letter.
	deadLetter *deadLetter
	// message is set if the case is a NATS message.
	message *events.Message

	// tenant is the one whose state the case sets and checks.
	tenant string
	wait   *time.Duration
	// clock, unless it is zero, fixes the time and the randomness of the handler.
	clock time.Time
	state map[string]*string
	// history has a case for each event that is stored first.
	history     []*Case
	replies     []reply
	callReplies []callReply
	expect      expectation
}

// ReadCases reads and validates a whole file, so that no case runs if any is invalid.
func ReadCases(r io.Reader) ([]*Case, error) { return readCases(r, maxCasesText) }

func readCases(r io.Reader, limit int) ([]*Case, error) {
	var cases []*Case
	size := 0
	parse := func(members []events.Member, line int) (*Case, error) {
		for _, m := range members {
			size += len(m.Key) + len(m.Value)
		}
		if size > limit {
			return nil, fmt.Errorf("the cases are over the limit of %d MiB; split the file", limit>>20)
		}
		return parseCase(members, line)
	}
	for c, err := range events.Scan(r, parse) {
		if err != nil {
			return nil, err
		}
		cases = append(cases, c)
	}
	if len(cases) == 0 {
		return nil, errors.New(`there are no cases; add one such as {"entity": "order.1001", "type": "order-placed", "data": {}}`)
	}
	return cases, nil
}

func parseCase(members []events.Member, line int) (*Case, error) {
	c := &Case{line: line}
	if events.HasKey(members, "batch") && !events.IsCloudEvent(members) {
		return c, c.readBatch(members)
	}
	if isWait(members) {
		return c, c.readWait(members)
	}
	return c, c.readEvent(members, c.callFields())
}

// callFields returns the keys of a case that do not describe an event.
func (c *Case) callFields() fields {
	return fields{
		"name":    textInto(&c.name),
		"wait":    optional(&c.wait, durationInto),
		"state":   mapOf(&c.state, stateValueInto),
		"clock":   timeInto(&c.clock),
		"http":    listOf(&c.replies, (*reply).read),
		"calls":   listOf(&c.callReplies, (*callReply).read),
		"history": listOf(&c.history, c.readPastEvent),
		"expect":  c.expect.read,
	}
}

// readPastEvent reads an entry of "history".
func (c *Case) readPastEvent(entry **Case, object json.RawMessage) error {
	members, err := events.Members(object)
	if err != nil {
		return err
	}
	past := &Case{line: c.line}
	*entry = past
	switch err := past.readEvent(members, fields{}); {
	case err != nil:
		return err
	case past.event.Timer:
		return errors.New("a timer is in no store, so it is in no history; remove it")
	case past.isSkipped():
		return fmt.Errorf("it is %s, so it is in no history; remove it", past.deadLetter.cause)
	}
	return nil
}

// isSkipped reports whether the case is a dead letter that no handler would get.
func (c *Case) isSkipped() bool { return c.deadLetter != nil && !c.deadLetter.hasEvent() }

// readEvent reads an event, a dead letter or a message, which may also have the known keys.
func (c *Case) readEvent(members []events.Member, known fields) (err error) {
	var delivery abi.Event
	maps.Copy(known, fields{
		"attempt":         intInto(&delivery.Attempt, 1, math.MaxInt32),
		"redelivered":     flagInto(&delivery.Redelivered),
		"redriven":        flagInto(&delivery.Redriven),
		"replayed":        flagInto(&delivery.Replayed),
		"timer":           flagInto(&delivery.Timer),
		"sequence":        intInto(&delivery.Sequence, 1, math.MaxInt64),
		"idempotency_key": textInto(&delivery.IdempotencyKey),
		"subject":         textInto(&delivery.Subject),
	})
	if events.IsCloudEvent(members) {
		// These two name attributes of a CloudEvent.
		delete(known, "subject")
		delete(known, "sequence")
		err = c.readMessage(members, known)
	} else if events.HasKey(members, "event") && events.HasKey(members, "cause") {
		err = c.readDeadLetter(members, known, &delivery)
	} else if events.IsMessage(members) {
		err = c.readMessage(members, known)
	} else if c.event, err = parseEvent(members, known.keys()); err == nil {
		err = known.readKnown(members)
	}
	if err != nil {
		return err
	}
	if delivery.Timer && c.deadLetter == nil && (delivery.Sequence != 0 || c.message != nil) {
		return errors.New("timer: a timer is in no store, so it is not a stored message and has no sequence; give its entity, type and data")
	}
	ev := c.event
	ev.Timer = delivery.Timer
	ev.Attempt, ev.Redriven, ev.Replayed = max(delivery.Attempt, 1), delivery.Redriven, delivery.Replayed
	ev.Redelivered = delivery.Redelivered || ev.Redriven || ev.Attempt > 1
	ev.Sequence, ev.Subject, ev.IdempotencyKey = delivery.Sequence, delivery.Subject, delivery.IdempotencyKey
	c.name = cmp.Or(c.name, ev.Entity+" "+ev.Type)
	return nil
}

// parseEvent parses a case's event. The codec defaults to json, as for the publish
// command. An explicit "codec": "" stays empty, as other publishers may send that.
func parseEvent(members []events.Member, otherKeys []string) (*abi.Event, error) {
	ev, err := events.Parse(members, otherKeys)
	if err != nil {
		return nil, err
	}
	ev.Codec = cmp.Or(ev.Codec, "json")
	for _, m := range members {
		if m.Key == "codec" {
			err = json.Unmarshal(m.Value, &ev.Codec)
		}
	}
	return ev, err
}
