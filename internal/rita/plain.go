package rita

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rita-host/rita-host/abi"
)

func checkSubjectFilter(filter string) error {
	if len(filter) > maxSubjectTail {
		return fmt.Errorf("a filter is %d bytes long; keep it within %d", len(filter), maxSubjectTail)
	}
	tokens := strings.Split(filter, ".")
	for i, token := range tokens {
		if token == "*" || token == ">" && i == len(tokens)-1 {
			continue
		}
		if err := CheckToken(token); err != nil {
			return fmt.Errorf("token %d of %q %w; a token is a word, \"*\", or a last \">\"", i+1, filter, err)
		}
	}
	return nil
}

// Overlap says that some subject matches both patterns.
func Overlap(a, b string) bool {
	as, bs := strings.Split(a, "."), strings.Split(b, ".")
	for i := range min(len(as), len(bs)) {
		if as[i] == ">" || bs[i] == ">" {
			return true
		}
		if as[i] != "*" && bs[i] != "*" && as[i] != bs[i] {
			return false
		}
	}
	return len(as) == len(bs)
}

// splitPlain gives a plain subject's entity, and its type: what is left without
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

// Entity is the Entity that Decode gives, at less cost.
func (l Layout) Entity(msg Message) string {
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
