package rita

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rita-host/rita-host/abi"
)

const (
	headerID     = "Nats-Msg-Id"
	headerEntity = "Rita-Entity"
	headerType   = "Rita-Type"
	headerTime   = "Rita-Time"
	headerCodec  = "Rita-Codec"
	headerMeta   = "Rita-Meta-"
	headerMarker = "Nats-Marker-Reason"
	headerSize   = "Nats-Msg-Size"

	// HeaderDamaged is set by the host on a message that it could not read in full, and
	// says why. It stays in a dead letter, so that a redrive is refused too.
	HeaderDamaged = "Rita-Host-Damaged"
)

const (
	// maxSubjectTail keeps a subject well inside the server's control line; a
	// longer line makes the server close the connection.
	maxSubjectTail = 1024
	// maxHeaders is what JetStream stores at most.
	maxHeaders = 64<<10 - 1
)

// Message is what a stream stores.
type Message struct {
	Subject string
	Header  map[string][]string
	Data    []byte
}

// ErrMarker is returned for the marker that the server leaves when it has removed the
// last message of a subject.
var ErrMarker = errors.New("it is the server's delete marker, not an event")

// IsHeadersOnly reports whether the server has left out the message's data.
func (m Message) IsHeadersOnly() bool {
	return len(m.Data) == 0 && len(m.Header[headerSize]) > 0 && !slices.Equal(m.Header[headerSize], []string{"0"})
}

// CheckEvent returns the reason why an event would not be read back as it was given.
func CheckEvent(ev *abi.Event) error {
	if ev == nil {
		return errors.New("the event is nil")
	}
	entity := strings.Split(ev.Entity, ".")
	if size := len(ev.Entity) + len(ev.Type); size > maxSubjectTail {
		return fmt.Errorf("entity and type are %d bytes long together; keep them within %d", size, maxSubjectTail)
	}
	if len(entity) != 2 {
		return fmt.Errorf("entity %q is not TYPE.ID with exactly one dot, such as \"order.1001\"", ev.Entity)
	}
	for _, token := range entity {
		if err := checkLiteral(token); err != nil {
			return fmt.Errorf("a part of entity %q %w; write it as TYPE.ID, such as \"order.1001\"", ev.Entity, err)
		}
	}
	if ev.Type == "" {
		return errors.New("type is missing; say what happened, such as \"order-placed\"")
	}
	for token := range strings.SplitSeq(ev.Type, ".") {
		if err := checkLiteral(token); err != nil {
			return fmt.Errorf("a part of type %q %w; write it like \"order-placed\"", ev.Type, err)
		}
	}
	switch ev.Codec {
	case "", "json", "msgpack", "protobuf", "binary":
	default:
		return fmt.Errorf("codec %q is unknown; use json, msgpack, protobuf or binary", ev.Codec)
	}
	if year := ev.Time.UTC().Year(); year < 0 || year > 9999 {
		return fmt.Errorf("time is in the year %d; RFC 3339 has the years 0 to 9999", year)
	}
	return checkHeaders(ev)
}

func checkHeaders(ev *abi.Event) error {
	if !survivesAsHeader(ev.ID) {
		return fmt.Errorf("id %q has a line break or starts or ends with a space; remove it", ev.ID)
	}
	const fixedHeaders, perEntry = 256, len(headerMeta + ": \r\n")
	size := fixedHeaders + len(ev.ID) + len(ev.Entity) + len(ev.Type)
	for key, value := range ev.Meta {
		if key == "" || strings.ContainsFunc(key, notInHeaderName) {
			return fmt.Errorf("meta key %q cannot be a header name; use ASCII letters, digits, \"-\", \"_\" and \".\"", key)
		}
		if !survivesAsHeader(value) {
			return fmt.Errorf("meta %q has a line break or starts or ends with a space; encode it, or move it into the data", key)
		}
		size += perEntry + len(key) + len(value)
	}
	if size > maxHeaders {
		return fmt.Errorf("id and meta need about %d bytes of headers and JetStream stores under 64 KiB; move large values into the data", size)
	}
	return nil
}

func notInHeaderName(r rune) bool {
	return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
}

// survivesAsHeader reports whether nats.go would send the value unaltered.
func survivesAsHeader(value string) bool {
	return !strings.ContainsAny(value, "\r\n") && strings.Trim(value, " \t") == value
}

// Encode returns the message for a checked event whose ID, time and codec are set.
func (l Layout) Encode(ev *abi.Event) Message {
	header := map[string][]string{
		headerID:     {ev.ID},
		headerEntity: {ev.Entity},
		headerType:   {ev.Type},
		headerTime:   {ev.Time.UTC().Format(time.RFC3339Nano)},
		headerCodec:  {ev.Codec},
	}
	for key, value := range ev.Meta {
		header[headerMeta+key] = []string{value}
	}
	return Message{Subject: l.scopePrefix() + ev.Entity + "." + ev.Type, Header: header, Data: ev.Data}
}

// Decode reads a stored message. What its headers leave out comes from the
// subject, and from the sequence and time at which the server stored it.
// It overwrites ev, and reuses its Meta.
func (l Layout) Decode(ev *abi.Event, msg Message, sequence uint64, stored time.Time) error {
	clear(ev.Meta)
	*ev = abi.Event{Subject: msg.Subject, Data: msg.Data, Meta: ev.Meta, Sequence: sequence, Time: stored.UTC()}
	switch {
	case len(msg.Header) == 1 && len(msg.Header[HeaderDamaged]) > 0:
		return fmt.Errorf("%.200s; fix its publisher, and publish it again", msg.Header[HeaderDamaged][0])
	case l.Plain != "" && !l.CloudEvents:
		l.readPlain(ev, msg.Header)
	case len(msg.Data) == 0 && len(msg.Header[headerMarker]) > 0 && len(msg.Header[headerType]) == 0:
		return ErrMarker
	case msg.IsHeadersOnly():
		return fmt.Errorf("it is a copy without its data, as the header %s shows; republish with headers_only off", headerSize)
	case l.CloudEvents:
		return l.readCloudEvent(ev, msg)
	default:
		if err := l.readRita(ev, msg.Header); err != nil {
			return err
		}
	}
	if len(ev.Meta) == 0 {
		ev.Meta = nil
	}
	if ev.ID == "" {
		// The time keeps IDs apart when a stream is recreated.
		ev.ID = strconv.FormatUint(sequence, 10) + "-" + strconv.FormatInt(stored.UnixNano(), 36)
	}
	return nil
}

func (l Layout) readRita(ev *abi.Event, header map[string][]string) error {
	l.readSubject(ev)
	found := 0
	read := func(name string, into *string) {
		if values := header[name]; len(values) > 0 {
			*into = cmp.Or(values[0], *into)
			found++
		}
	}
	var when string
	read(headerID, &ev.ID)
	read(headerEntity, &ev.Entity)
	read(headerType, &ev.Type)
	read(headerCodec, &ev.Codec)
	read(headerTime, &when)
	if when != "" {
		at, err := time.Parse(time.RFC3339Nano, when)
		if err != nil {
			return fmt.Errorf("header %s is %.80q; write it in RFC 3339, such as 2026-01-31T12:00:00Z", headerTime, when)
		}
		ev.Time = at.UTC()
	}
	if found < len(header) {
		readMeta(ev, header)
	}
	if ev.Entity == "" || ev.Type == "" {
		return fmt.Errorf("subject %q names no entity and type, nor do its headers; publish to %sENTITY-TYPE.ID.EVENT-TYPE", ev.Subject, l.examplePrefix())
	}
	return nil
}

func (l Layout) examplePrefix() string {
	if l.Tenancy {
		return l.storePrefix() + "TENANT."
	}
	return l.storePrefix()
}

func (l Layout) readSubject(ev *abi.Event) {
	_, rest, _ := strings.Cut(strings.TrimPrefix(ev.Subject, "$ES."), ".")
	if l.Tenancy {
		ev.Tenant, rest, _ = strings.Cut(rest, ".")
	}
	_, afterKind, _ := strings.Cut(rest, ".")
	if _, eventType, ok := strings.Cut(afterKind, "."); ok {
		ev.Entity, ev.Type = rest[:len(rest)-len(eventType)-1], eventType
	}
}

func readMeta(ev *abi.Event, header map[string][]string) {
	for name, values := range header {
		key, isMeta := strings.CutPrefix(name, headerMeta)
		// Tracing libraries set these two without the Rita-Meta prefix. A Rita-Meta header wins over them.
		if !isMeta && (strings.EqualFold(name, "traceparent") || strings.EqualFold(name, "tracestate")) {
			key = strings.ToLower(name)
			isMeta = ev.Meta[key] == ""
		}
		if isMeta && len(values) > 0 {
			if ev.Meta == nil {
				ev.Meta = map[string]string{}
			}
			ev.Meta[key] = values[0]
		}
	}
}
