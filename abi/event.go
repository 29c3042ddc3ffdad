package abi

import (
	"encoding/binary"
	"encoding/json"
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
	// Type says what happened: "order-shipped". It may contain dots. On a plain
	// stream it is the subject, without the entity's token if there is one.
	Type string
	// Tenant is empty unless the store has tenants.
	Tenant string
	// Subject is the NATS subject under which the event is stored.
	Subject string
	// Codec is the encoding of Data: "json", "msgpack", "protobuf" or "binary".
	// It is empty when the publisher did not say.
	Codec string
	// Time is when the event happened.
	Time time.Time
	// Data is the encoded body.
	Data []byte
	// Meta is the event's metadata, nil when it has none.
	Meta map[string]string
	// Sequence is the event's position in its stream, from 1.
	Sequence uint64
	// Attempt counts this reactor's tries at the event, from 1.
	Attempt int
	// Redelivered says that the event was handed out before, so its side
	// effect may already have happened. It is a hint: after a server crash a
	// duplicate can come without it.
	Redelivered bool
	// Redriven says that an operator sent the event back from the dead letters.
	// It then stands outside stream order, and is Redelivered too.
	Redriven bool
	// IdempotencyKey is 32 hex digits to give to whoever performs the side
	// effect. It is the same each time this reactor gets this event, and
	// differs between events, reactors, tenants and stores.
	IdempotencyKey string
}

// Decode reads JSON data into v, as json.Unmarshal does. Its error wraps
// [ErrUnprocessable] when the data is at fault. Data with no codec is taken to
// be JSON; for other codecs, pass Data to their library.
func (e *Event) Decode(v any) error {
	if e.Codec != "" && e.Codec != "json" {
		return undecodable(e, "its codec is "+e.Codec+" and Decode reads only json; pass Data to a library for that codec")
	}
	err := json.Unmarshal(e.Data, v)
	if err == nil {
		return nil
	}
	if _, ok := err.(*json.InvalidUnmarshalError); ok { //nolint:errorlint // Unmarshal returns it unwrapped.
		// A bug in the handler must not Term good events.
		return err
	}
	return undecodable(e, err.Error())
}

func undecodable(e *Event, why string) error {
	return &Failure{Reason: "cannot decode " + e.Type + ": " + why, Cause: ErrUnprocessable}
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

	// eventNumbers has a bit for each tag whose value is a number.
	eventNumbers uint64 = 1<<tagEventSeconds | 1<<tagEventNanos | 1<<tagEventSequence | 1<<tagEventAttempt | 1<<tagEventRedelivered | 1<<tagEventRedriven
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
	frame = appendField(frame, tagEventIdempotency, e.IdempotencyKey)
	for key, value := range e.Meta {
		frame = appendPair(frame, tagEventMeta, key, value)
	}
	return appendField(frame, tagEventData, e.Data)
}

// ParseFrame fills an empty event from a frame. Data points into frame, and
// Time is in UTC.
func (e *Event) ParseFrame(frame []byte) error {
	return e.ParseFrameSharing(frame, string(frame[:offsetOf(frame, tagEventData)]))
}

// ParseFrameSharing is [Event.ParseFrame] for an SDK that has the frame, or its
// start, as a string too. The event's texts become parts of that string.
func (e *Event) ParseFrameSharing(frame []byte, texts string) error {
	// This is most of what a Go guest spends on an event, and there calls are
	// slow. So it is one loop.
	var seconds, nanos uint64
	for end := 0; end < len(frame); {
		tag, start := frame[end], end+fieldHeaderSize
		if end = fieldEnd(frame, end); end < 0 {
			return errFieldCut
		}
		var text string
		var number uint64
		switch {
		case tag == tagEventData:
			e.Data = frame[start:end:end]
			continue
		case eventNumbers>>tag&1 != 0 && end-start != numberSize:
			return errBadNumber
		case eventNumbers>>tag&1 != 0:
			number = binary.LittleEndian.Uint64(frame[start:])
		case end <= len(texts):
			text = texts[start:end]
		default:
			text = string(frame[start:end])
		}
		switch tag {
		case tagEventID:
			e.ID = text
		case tagEventEntity:
			e.Entity = text
		case tagEventType:
			e.Type = text
		case tagEventTenant:
			e.Tenant = text
		case tagEventSubject:
			e.Subject = text
		case tagEventCodec:
			e.Codec = text
		case tagEventSeconds:
			seconds = number
		case tagEventNanos:
			nanos = number
		case tagEventMeta:
			split := keyEnd(frame[start:end])
			if split < 0 {
				return errBadPair
			}
			if e.Meta == nil {
				e.Meta = map[string]string{}
			}
			e.Meta[text[keyLengthSize:split]] = text[split:]
		case tagEventSequence:
			e.Sequence = number
		case tagEventAttempt:
			e.Attempt = int(number)
		case tagEventRedelivered:
			e.Redelivered = number != 0
		case tagEventRedriven:
			e.Redriven = number != 0
		case tagEventIdempotency:
			e.IdempotencyKey = text
		}
	}
	e.Time = time.Unix(int64(seconds), int64(nanos)).UTC()
	return nil
}
