package harness

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/events"
	"github.com/rita-host/rita-host/host"
	"github.com/rita-host/rita-host/internal/inmem"
)

// deadLetter holds the fields that a case uses from the output of dlq show --json.
type deadLetter struct {
	reactor, cause, reason string
}

// hasEvent reports whether the dead letter has an event that a handler could be given.
func (l *deadLetter) hasEvent() bool {
	return l.cause != string(host.CauseUndecodable) && l.cause != string(host.CauseDamaged)
}

// readDeadLetter reads a dead letter, which may also have the keys of a case. The case
// repeats its last attempt.
func (c *Case) readDeadLetter(members []events.Member, known fields, delivery *abi.Event) error {
	c.deadLetter = &deadLetter{}
	var id uint64
	var attempts int
	var event json.RawMessage
	var headers payload
	known["id"] = intInto(&id, 0, math.MaxUint64)
	known["reactor"] = textInto(&c.deadLetter.reactor)
	known["cause"] = textInto(&c.deadLetter.cause)
	known["reason"] = textInto(&c.deadLetter.reason)
	known["attempts"] = intInto(&attempts, 0, math.MaxInt)
	known["sequence"] = intInto(&delivery.Sequence, 0, math.MaxUint64)
	known["headers_base64"] = headers.asBase64("headers_base64")
	known["event"] = valueInto(&event, "an object")
	for _, unused := range []string{"store", "fault", "time", "version", "headers"} {
		known[unused] = func(json.RawMessage) error { return nil }
	}
	if err := known.readAll(members); err != nil {
		return err
	}
	delivery.Timer = delivery.Timer || strings.HasPrefix(delivery.Subject, inmem.HostSubjects)
	c.name = cmp.Or(c.name, fmt.Sprintf("dead letter %d of %s", id, c.deadLetter.reactor))
	delivery.Attempt = cmp.Or(delivery.Attempt, attempts)
	if !c.deadLetter.hasEvent() {
		c.event = &abi.Event{}
		return nil
	}
	members, err := events.Members(event)
	if err == nil {
		c.event, err = parseEvent(members, nil)
	}
	if err != nil {
		return fmt.Errorf("event: %w", err)
	}
	restoreBytes(c.event, string(headers.bytes))
	return nil
}

// restoreBytes restores invalid UTF-8, which JSON turned into U+FFFD, from the original headers.
func restoreBytes(ev *abi.Event, headers string) {
	for line := range strings.SplitSeq(headers, "\r\n") {
		_, value, _ := strings.Cut(line, ": ")
		if utf8.ValidString(value) {
			continue
		}
		replaced := string([]rune(value))
		for _, field := range []*string{&ev.ID, &ev.Entity, &ev.Type, &ev.Codec} {
			if *field == replaced {
				*field = value
			}
		}
		for key := range ev.Meta {
			if ev.Meta[key] == replaced {
				ev.Meta[key] = value
			}
		}
	}
}

// ReactorOf returns the reactor's name if all cases are dead letters of one reactor, and
// "" otherwise.
func ReactorOf(cases []*Case) (name string) {
	for _, c := range allEntries(cases) {
		if c.deadLetter == nil || name != "" && c.deadLetter.reactor != name {
			return ""
		}
		name = c.deadLetter.reactor
	}
	return name
}
