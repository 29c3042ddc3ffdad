package rita

import (
	"slices"
	"strings"

	"github.com/rita-host/rita-host/abi"
)

// splitPlain returns a plain subject's entity, and its type: what is left without
// the entity's token.
func (l Layout) splitPlain(subject string) (entity, eventType string) {
	if l.EntityToken == 0 {
		return subject, subject
	}
	tokens := strings.Split(subject, ".")
	if l.EntityToken > len(tokens) || len(tokens) == 1 {
		return subject, subject
	}
	entity = tokens[l.EntityToken-1]
	return entity, strings.Join(slices.Delete(tokens, l.EntityToken-1, l.EntityToken), ".")
}

func (l Layout) readPlain(ev *abi.Event, header map[string][]string) {
	ev.Entity, ev.Type = l.splitPlain(ev.Subject)
	if len(header) > 0 && ev.Meta == nil {
		ev.Meta = make(map[string]string, len(header))
	}
	for name, values := range header {
		ev.Meta[name] = strings.Join(values, ", ")
	}
	ev.ID = ev.Meta[headerID]
}

// Entity returns the Entity that Decode would set, at less cost. It needs the data of a
// CloudEvent in structured mode, and returns "" for an invalid one.
func (l Layout) Entity(msg Message) string {
	if l.CloudEvents && l.EntityToken == 0 {
		ce, err := ParseCloudEvent(msg)
		if err != nil {
			return ""
		}
		return ce.entity()
	}
	if l.Plain != "" {
		entity, _ := l.splitPlain(msg.Subject)
		return entity
	}
	if values := msg.Header[headerEntity]; len(values) > 0 && values[0] != "" {
		return values[0]
	}
	ev := abi.Event{Subject: msg.Subject}
	l.readSubject(&ev)
	return ev.Entity
}
