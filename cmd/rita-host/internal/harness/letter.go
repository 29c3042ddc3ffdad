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
)

// letter is what a case keeps of the output of dlq show --json.
type letter struct {
	reactor, cause, reason string
}

// hasEvent is false for a letter that no handler has seen, nor would on a redrive.
func (l *letter) hasEvent() bool {
	return l.cause != string(host.CauseUndecodable) && l.cause != string(host.CauseDamaged)
}

// readLetter reads a dead letter, to which the known keys of a case may have
// been added. The delivery is the one that failed last.
func (c *Case) readLetter(members []events.Member, known fields, delivery *abi.Event) error {
	c.letter = &letter{}
	var id uint64
	var attempts int
	var event json.RawMessage
	var headers payload
	known["id"] = between(&id, 0, math.MaxUint64)
	known["reactor"] = textInto(&c.letter.reactor)
	known["cause"] = textInto(&c.letter.cause)
	known["reason"] = textInto(&c.letter.reason)
	known["attempts"] = between(&attempts, 0, math.MaxInt)
	known["sequence"] = between(&delivery.Sequence, 0, math.MaxUint64)
	known["headers_base64"] = headers.asBase64("headers_base64")
	known["event"] = plain(&event, "an object")
	for _, unused := range []string{"store", "fault", "time", "version", "headers"} {
		known[unused] = func(json.RawMessage) error { return nil }
	}
	if err := known.readAll(members); err != nil {
		return err
	}
	c.name = cmp.Or(c.name, fmt.Sprintf("dead letter %d of %s", id, c.letter.reactor))
	delivery.Attempt = cmp.Or(delivery.Attempt, attempts)
	if !c.letter.hasEvent() {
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

// restoreBytes puts back what JSON's text could not hold: each header that is
// not UTF-8 replaces the fields that are its damaged copy.
func restoreBytes(ev *abi.Event, headers string) {
	for line := range strings.SplitSeq(headers, "\r\n") {
		_, value, _ := strings.Cut(line, ": ")
		if utf8.ValidString(value) {
			continue
		}
		damaged := string([]rune(value))
		for _, field := range []*string{&ev.ID, &ev.Entity, &ev.Type, &ev.Codec} {
			if *field == damaged {
				*field = value
			}
		}
		for key := range ev.Meta {
			if ev.Meta[key] == damaged {
				ev.Meta[key] = value
			}
		}
	}
}

// ReactorOf names the reactor that all the cases are dead letters of, if any.
func ReactorOf(cases []*Case) (name string) {
	for _, c := range cases {
		if c.letter == nil || name != "" && c.letter.reactor != name {
			return ""
		}
		name = c.letter.reactor
	}
	return name
}
