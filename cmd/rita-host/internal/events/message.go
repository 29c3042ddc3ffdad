package events

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
	"github.com/rita-host/rita-host/internal/rita"
)

// Message is a NATS message, as nats stream get --json or nats sub --dump prints it. A
// CloudEvent in a file is one too: its message in structured mode, with no subject.
type Message struct {
	rita.Message
	// These are zero for a message that was not read from a stream.
	sequence uint64
	stored   time.Time
	// cloudEvent is set if the file has the CloudEvent itself.
	cloudEvent *rita.CloudEvent
}

// IsMessage reports whether the members are those of a [Message], and not of an event.
func IsMessage(members []Member) bool {
	return IsCloudEvent(members) || !HasKey(members, "entity") && !HasKey(members, "type") &&
		(HasKey(members, "Subject") && HasKey(members, "Data") || HasKey(members, "subject") && HasKey(members, "seq"))
}

// ParseMessage is [Parse] for a message.
func ParseMessage(members []Member, extraKeys []string) (*Message, error) {
	if IsCloudEvent(members) {
		return parseCloudEvent(members, extraKeys)
	}
	var m Message
	var headerBlock []byte
	var reply string
	type field struct {
		key    string
		target any
		want   string
	}
	fields := []field{
		// nats stream get --json
		{"subject", &m.Subject, "text"},
		{"seq", &m.sequence, "a whole number"},
		{"hdrs", &headerBlock, "base64"},
		{"data", &m.Data, "base64"},
		{"time", &m.stored, "an RFC 3339 time"},
		// nats sub --dump
		{"Subject", &m.Subject, "text"},
		{"Reply", &reply, "text"},
		{"Header", &m.Header, "an object with a list of texts for each name"},
		{"Data", &m.Data, "base64"},
		{"Sub", new(json.RawMessage), ""},
	}
	for _, member := range members {
		at := slices.IndexFunc(fields, func(f field) bool { return f.key == member.Key })
		switch {
		case at >= 0 && json.Unmarshal(member.Value, fields[at].target) != nil:
			return nil, fmt.Errorf("in a NATS message, %s must be %s, as the nats command prints it", member.Key, fields[at].want)
		case at < 0 && !slices.Contains(extraKeys, member.Key):
			known := slices.Clone(extraKeys)
			for _, f := range fields {
				known = append(known, f.key)
			}
			return nil, fmt.Errorf("unknown key %q in a NATS message; the nearest known one is %q", member.Key, text.Nearest(member.Key, known))
		}
	}
	if len(headerBlock) > 0 {
		var err error
		if m.Header, err = nats.DecodeHeadersMsg(headerBlock); err != nil {
			return nil, fmt.Errorf("hdrs is not a block of NATS headers: %w; leave it as the nats command prints it", err)
		}
	}
	// Metadata reads only the reply subject, but refuses a message with no subscription.
	if ack, err := (&nats.Msg{Reply: reply, Sub: &nats.Subscription{}}).Metadata(); err == nil {
		m.sequence, m.stored = ack.Sequence.Stream, ack.Timestamp
	}
	return &m, nil
}

// IsCloudEvent reports whether the file has a CloudEvent in place of the message.
func (m *Message) IsCloudEvent() bool { return m.cloudEvent != nil }

// Name returns the subject of a message, or the type and ID of a CloudEvent.
func (m *Message) Name() string {
	if ce := m.cloudEvent; ce != nil {
		return ce.Attributes["type"] + " " + ce.Attributes["id"]
	}
	return m.Subject
}

// Event returns the event that a reactor on a store of this layout would get. The message
// may come from a store of another name. ID, Time and Sequence stay zero if it does not give them.
func (m *Message) Event(layout rita.Layout) (*abi.Event, error) {
	if m.cloudEvent != nil {
		return fromCloudEvent(m.cloudEvent, layout)
	}
	layout, ok := layout.SourceOf(m.Message)
	if !ok {
		return nil, fmt.Errorf("the message on %q is not from a store, whose subjects start with $ES; "+
			"publish it with a NATS client, or test it with a reactor whose [[store]] names its stream", m.Subject)
	}
	var event abi.Event
	if err := layout.Decode(&event, m.Message, m.sequence, m.stored); err != nil {
		return nil, fmt.Errorf("the message on %q cannot be read: %w", m.Subject, err)
	}
	if m.sequence == 0 && !layout.CloudEvents {
		event.ID = nats.Header(m.Header).Get(nats.MsgIdHdr) // A derived ID would be the same for every message.
	}
	return &event, nil
}
