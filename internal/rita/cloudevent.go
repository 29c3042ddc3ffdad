package rita

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/rita-host/rita-host/abi"
)

// CloudEvent is a valid event of CloudEvents 1.0.
type CloudEvent struct {
	// Attributes has each attribute that is set, as text, under its name in lower case.
	Attributes map[string]string

	time  time.Time
	data  []byte
	codec string
	// binary is true if the attributes came from headers.
	binary bool
}

// ParseCloudEvent reads a message in either content mode of the NATS binding.
//
// The binding takes every message without its Content-Type for binary, but its own example
// and the Go SDK send structured events with no headers. So binary mode needs ce-specversion.
func ParseCloudEvent(msg Message) (*CloudEvent, error) {
	contentType := firstValue(msg.Header, "Content-Type")
	ce := &CloudEvent{Attributes: map[string]string{}}
	var err error
	switch media := mediaType(contentType); {
	case media == "application/cloudevents" || media == CloudEventsJSON:
		err = ce.readJSON(msg.Data)
	case strings.HasPrefix(media, "application/cloudevents"):
		err = fmt.Errorf("its Content-Type is %.80q; send one event in each message, as %s or in binary mode", contentType, CloudEventsJSON)
	case firstValue(msg.Header, attributePrefix+"specversion") != "":
		err = ce.readBinary(msg, contentType)
	default:
		if err = ce.readJSON(msg.Data); err != nil && hasAttributeHeader(msg.Header) {
			err = errors.New("it has ce- headers, but no ce-specversion; add the header ce-specversion: 1.0")
		}
	}
	if err == nil {
		err = ce.readCore()
	}
	if err != nil {
		return nil, fmt.Errorf("not a valid CloudEvent: %w", err)
	}
	return ce, nil
}

// set adds an attribute. Names are folded to lower case, so that both modes give the same ones.
func (ce *CloudEvent) set(name, value string) error {
	notInName := func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	if name == "" || strings.ContainsFunc(name, notInName) {
		return fmt.Errorf("%.80q cannot name an attribute; use only a to z and 0 to 9, or move it into the data", name)
	}
	name = strings.ToLower(name)
	switch earlier, isSet := ce.Attributes[name]; {
	case name == "data":
		return errors.New(`an attribute is named data; put the data in the body, or in JSON under "data" in lower case`)
	case isSet && earlier != value:
		return fmt.Errorf("the attribute %.80s has two values; keep one", name)
	case !utf8.ValidString(value):
		return fmt.Errorf("the attribute %.80s is not UTF-8; encode it as UTF-8", name)
	case strings.ContainsFunc(value, unicode.IsControl):
		return fmt.Errorf("the attribute %.80s has a line break or another control character; remove it, or move the value into the data", name)
	}
	if value != "" || !isCoreAttribute(name) {
		ce.Attributes[name] = value
	}
	return nil
}

func isCoreAttribute(name string) bool {
	switch name {
	case "specversion", "id", "source", "type", "subject", "time", "datacontenttype", "dataschema":
		return true
	}
	return false
}

// readCore checks the attributes that the specification defines, and parses the time.
func (ce *CloudEvent) readCore() (err error) {
	for _, required := range [...]struct{ name, example string }{
		{"specversion", "1.0"}, {"id", "e1"}, {"source", "/shop"}, {"type", "order-placed"},
	} {
		switch {
		case ce.Attributes[required.name] != "":
		case ce.binary:
			return fmt.Errorf("it has no %s; add a header such as ce-%[1]s: %s", required.name, required.example)
		default:
			return fmt.Errorf(`it has no %s; add one such as %[1]q: %q`, required.name, required.example)
		}
	}
	if version := ce.Attributes["specversion"]; version != "1.0" {
		return fmt.Errorf("its specversion is %.80q; publish it as version 1.0", version)
	}
	if when := ce.Attributes["time"]; when != "" {
		// RFC 3339 allows "t" and "z", which Go refuses.
		if ce.time, err = time.Parse(time.RFC3339Nano, strings.ToUpper(when)); err != nil {
			return fmt.Errorf("its time is %.80q; write it in RFC 3339, with the zone, such as 2026-01-31T12:00:00Z", when)
		}
	}
	return nil
}

// Fill sets what the CloudEvent says of an event, and adds its other attributes to Meta.
// It leaves Time as it is if the CloudEvent has none.
func (ce *CloudEvent) Fill(ev *abi.Event) {
	ev.ID, ev.Type, ev.Entity = ce.Attributes["id"], ce.Attributes["type"], ce.entity()
	ev.Data, ev.Codec = ce.data, ce.codec
	if !ce.time.IsZero() {
		ev.Time = ce.time.UTC()
	}
	if ev.Meta == nil {
		ev.Meta = make(map[string]string, len(ce.Attributes))
	}
	for name, value := range ce.Attributes {
		if name != "specversion" && name != "id" && name != "type" && name != "time" {
			ev.Meta[name] = value
		}
	}
}

// entity falls back to the source, which is what an event with no subject is about.
func (ce *CloudEvent) entity() string {
	return cmp.Or(ce.Attributes["subject"], ce.Attributes["source"])
}

func (l Layout) readCloudEvent(ev *abi.Event, msg Message) error {
	ce, err := ParseCloudEvent(msg)
	if err != nil {
		return err
	}
	l.readPlain(ev, msg.Header)
	if ce.binary {
		maps.DeleteFunc(ev.Meta, func(name, _ string) bool { return isAttributeHeader(name) })
	}
	fromToken := ev.Entity
	if ce.Fill(ev); l.EntityToken > 0 {
		ev.Entity = fromToken
	}
	return nil
}

// mediaType returns a content type in lower case, without its parameters.
func mediaType(contentType string) string {
	media, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(media))
}

// codecOf returns the codec of a content type, or "" for none.
func codecOf(contentType string) string {
	if contentType == "" {
		return ""
	}
	_, subtype, _ := strings.Cut(mediaType(contentType), "/")
	switch subtype[strings.LastIndexByte(subtype, '+')+1:] {
	case "json":
		return "json"
	case "msgpack", "x-msgpack", "vnd.msgpack":
		return "msgpack"
	case "protobuf", "x-protobuf", "vnd.google.protobuf":
		return "protobuf"
	}
	return "binary"
}
