package abi

import (
	"encoding/binary"
	"time"
)

// Event is one delivery of an event to a handler. The handler owns it: no
// other reactor or attempt sees changes made to it.
type Event struct {
	// ID identifies the event within its store.
	ID string
	// Entity is what the event is about, as "type.id": "order.1001". On a plain
	// stream it is the subject, or one token of it.
	Entity string
	// Type is what happened, such as "order-shipped". It may contain dots. On a plain stream
	// it is the subject, without the entity's token if there is one.
	Type string
	// Tenant is empty unless the store has tenants.
	Tenant string
	// Subject is the NATS subject under which the event is stored.
	Subject string
	// Codec is the encoding of Data: "json", "msgpack", "protobuf" or "binary". It is empty
	// if the publisher set none.
	Codec string
	// Time is when the event happened.
	Time time.Time
	// Data is the encoded body.
	Data []byte
	// Meta is the event's metadata, nil when it has none.
	Meta map[string]string
	// Sequence is the event's position in its stream, from 1.
	Sequence uint64
	// Attempt is the number of this reactor's attempt at the event, from 1.
	Attempt int
	// Redelivered reports whether the event was delivered before, so that its side effect
	// may already have happened. It is only a hint: after a server crash, a duplicate can
	// arrive without it.
	Redelivered bool
	// Redriven reports whether an operator redrove the event from the dead letters. A
	// redriven event arrives out of stream order, and is also Redelivered.
	Redriven bool
	// Replayed reports whether this reactor had moved past the event before an operator
	// replayed it. The handler has usually run for it, but may have failed or been skipped.
	Replayed bool
	// Timer reports whether this is one of the reactor's timers, or a tick of its schedule. Such
	// an event is in no store: its Sequence is 0, and its Time is when it fell due.
	Timer bool
	// IdempotencyKey is 32 hex digits to pass to the service that performs the side effect.
	// It is the same for every delivery of this event to this reactor, and differs between
	// events, reactors, tenants and stores.
	IdempotencyKey string
}

// The tags of an event frame.
const (
	tagEventID          = 1
	tagEventEntity      = 2
	tagEventType        = 3
	tagEventTenant      = 4
	tagEventSubject     = 5
	tagEventCodec       = 6
	tagEventSeconds     = 7
	tagEventNanos       = 8
	tagEventData        = 9
	tagEventMeta        = 10
	tagEventSequence    = 11
	tagEventAttempt     = 12
	tagEventRedelivered = 13
	tagEventIdempotency = 14
	tagEventRedriven    = 15
	tagEventReplayed    = 16
	tagEventTimer       = 18

	eventTags = 19
)

// AppendFrame appends the event's frame to frame.
func (e *Event) AppendFrame(frame []byte) []byte {
	frame = appendField(frame, tagEventID, e.ID)
	frame = appendField(frame, tagEventEntity, e.Entity)
	frame = appendField(frame, tagEventType, e.Type)
	frame = appendField(frame, tagEventTenant, e.Tenant)
	frame = appendField(frame, tagEventSubject, e.Subject)
	frame = appendField(frame, tagEventCodec, e.Codec)
	frame = appendNumber(frame, tagEventSeconds, uint64(e.Time.Unix()))
	frame = appendNumber(frame, tagEventNanos, uint64(e.Time.Nanosecond()))
	frame = appendNumber(frame, tagEventSequence, e.Sequence)
	frame = appendNumber(frame, tagEventAttempt, uint64(e.Attempt))
	frame = appendFlag(frame, tagEventRedelivered, e.Redelivered)
	frame = appendFlag(frame, tagEventRedriven, e.Redriven)
	frame = appendFlag(frame, tagEventReplayed, e.Replayed)
	frame = appendFlag(frame, tagEventTimer, e.Timer)
	frame = appendField(frame, tagEventIdempotency, e.IdempotencyKey)
	for key, value := range e.Meta {
		frame = appendPair(frame, tagEventMeta, key, value)
	}
	return appendField(frame, tagEventData, e.Data)
}

// ParseFrame fills an empty event from a frame. Data points into frame, and
// Time is in UTC.
func (e *Event) ParseFrame(frame []byte) error {
	return e.ParseFrameSharing(frame, string(withoutLast(frame, tagEventData)))
}

// ParseFrameSharing is [Event.ParseFrame] for an SDK that also has the frame as a string.
// The event's string fields become substrings of texts, which saves copying them. texts
// may omit the frame's last field if that is the data.
func (e *Event) ParseFrameSharing(frame []byte, texts string) error {
	// Parsing is much of a Go guest's cost per event, and calls and branches are slow in
	// Wasm, so the loop only records where each value is.
	var at [eventTags]span
	for end := 0; end < len(frame); {
		tag, start := frame[end], end+fieldHeaderSize
		if end = fieldEnd(frame, end); end < 0 {
			return errFieldTruncated
		}
		if tag < eventTags {
			at[tag] = span{start, end}
		}
		if tag == tagEventMeta {
			split := keyEnd(frame[start:end])
			if split < 0 {
				return errBadPair
			}
			if e.Meta == nil {
				e.Meta = map[string]string{}
			}
			e.Meta[texts[start+keyLengthSize:start+split]] = texts[start+split : end]
		}
	}
	e.ID, e.Entity, e.Type = at[tagEventID].in(texts), at[tagEventEntity].in(texts), at[tagEventType].in(texts)
	e.Tenant, e.Subject, e.Codec = at[tagEventTenant].in(texts), at[tagEventSubject].in(texts), at[tagEventCodec].in(texts)
	e.IdempotencyKey = at[tagEventIdempotency].in(texts)
	if data := at[tagEventData]; data.end > 0 {
		e.Data = frame[data.start:data.end:data.end]
	}
	var err error
	number := func(tag byte) uint64 {
		if at[tag].end-at[tag].start == numberSize {
			return binary.LittleEndian.Uint64(frame[at[tag].start:])
		} else if at[tag].end > 0 {
			err = errBadNumber
		}
		return 0
	}
	e.Time = time.Unix(int64(number(tagEventSeconds)), int64(number(tagEventNanos))).UTC()
	e.Sequence, e.Attempt = number(tagEventSequence), int(number(tagEventAttempt))
	e.Redelivered, e.Redriven = number(tagEventRedelivered) != 0, number(tagEventRedriven) != 0
	e.Replayed, e.Timer = number(tagEventReplayed) != 0, number(tagEventTimer) != 0
	return err
}

// span is the position of a value in its frame. It is zero for a missing field.
type span struct{ start, end int }

func (s span) in(frame string) string { return frame[s.start:s.end] }
