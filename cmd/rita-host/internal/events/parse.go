package events

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
	"github.com/rita-host/rita-host/internal/rita"
)

var eventKeys = []string{"entity", "type", "data", "meta", "id", "time", "tenant", "codec", "data_base64"}

var errIsCase = errors.New(`this has "expect", so it is a case for rita-host test; to publish it, keep only the event's keys`)

// Member is one key of a JSON object, with its value.
type Member struct {
	Key   string
	Value json.RawMessage
}

// Members splits a valid JSON object into its members. It refuses a duplicate key,
// which json.Unmarshal would silently overwrite.
func Members(object json.RawMessage) ([]Member, error) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return nil, errors.New("must be an object, between { and }")
	}
	members := make([]Member, 0, len(eventKeys))
	seen := map[string]bool{}
	for decoder.More() {
		token, _ := decoder.Token()
		key, _ := token.(string)
		if seen[key] {
			return nil, fmt.Errorf("the key %q appears twice; keep one", key)
		}
		seen[key] = true
		members = append(members, Member{Key: key})
		if err := decoder.Decode(&members[len(members)-1].Value); err != nil {
			return nil, err
		}
	}
	return members, nil
}

func eventMembers(object json.RawMessage) ([]Member, error) {
	switch {
	case !utf8.Valid(object):
		return nil, text.ErrNotUTF8
	case !bytes.HasPrefix(object, []byte("{")):
		return nil, errors.New(`an event is an object, such as {"entity": "order.1001", "type": "order-placed", "data": {}}`)
	}
	members, err := Members(object)
	return slices.DeleteFunc(members, func(m Member) bool { return m.Key == inStoreKey }), err
}

// HasKey reports whether one of the members has the key.
func HasKey(members []Member, key string) bool {
	return slices.ContainsFunc(members, func(m Member) bool { return m.Key == key })
}

// Parse returns the event that members describe. It ignores extraKeys, which the
// caller reads itself, and refuses any other unknown key.
func Parse(members []Member, extraKeys []string) (*abi.Event, error) {
	event := &abi.Event{}
	for _, m := range members {
		var err error
		switch {
		case slices.Contains(eventKeys, m.Key):
			err = readMember(event, m.Key, m.Value)
		case slices.Contains(extraKeys, m.Key):
		case extraKeys == nil && HasKey(members, "expect"):
			err = errIsCase
		case m.Key == "source" && !HasKey(members, "entity"):
			err = errors.New(`this has a source and no entity; if it is a CloudEvent, add "specversion": "1.0"`)
		default:
			err = fmt.Errorf("unknown key %q; the nearest known one is %q, and the event's own fields go inside data",
				m.Key, text.Nearest(m.Key, slices.Concat(eventKeys, extraKeys)))
		}
		if err != nil {
			return nil, err
		}
	}

	isJSON, isBase64 := HasKey(members, "data"), HasKey(members, "data_base64")
	switch {
	case event.Entity == "":
		return nil, errors.New(`the event has no entity; add one such as "entity": "order.1001"`)
	case event.Type == "":
		return nil, errors.New(`the event has no type; add one such as "type": "order-placed"`)
	case isJSON && isBase64:
		return nil, errors.New("the event has both data and data_base64; keep one")
	case isJSON && event.Codec != "" && event.Codec != "json" && event.Codec != "binary":
		return nil, fmt.Errorf("data is JSON, but the codec is %q; give the encoded bytes as data_base64", event.Codec)
	case isBase64:
		event.Codec = cmp.Or(event.Codec, "binary")
	}
	return event, nil
}

func readMember(event *abi.Event, key string, value json.RawMessage) (err error) {
	readText := func(target *string) error {
		if json.Unmarshal(value, target) != nil {
			return fmt.Errorf("%s must be text; put it in quotes", key)
		}
		return nil
	}
	var s string
	switch key {
	case "entity":
		return readText(&event.Entity)
	case "type":
		return readText(&event.Type)
	case "id":
		return readText(&event.ID)
	case "tenant":
		return readText(&event.Tenant)
	case "codec":
		return readText(&event.Codec)
	case "meta":
		if json.Unmarshal(value, &event.Meta) != nil {
			return errors.New(`meta must be an object whose values are text, such as {"attempt": "1"}`)
		}
	case "time":
		if json.Unmarshal(value, &s) != nil {
			return errors.New(`time must be text, such as "2025-01-31T09:30:00Z"`)
		}
		event.Time, err = parseTime(s)
	case "data":
		event.Data, err = CompactData(value)
	case "data_base64":
		if err := readText(&s); err != nil {
			return err
		}
		if event.Data, err = DecodeBase64(s); err != nil {
			return fmt.Errorf("data_base64 is not standard base64: %w", err)
		}
	}
	return err
}

func parseTime(s string) (time.Time, error) {
	if s == "" {
		return time.Time{}, nil
	}
	when, err := text.ParseTime(s)
	if err != nil {
		return time.Time{}, fmt.Errorf(`time is %q; write RFC 3339, with the zone, such as "2025-01-31T09:30:00Z"`, s)
	}
	return when, nil
}

// DecodeBase64 reads the standard alphabet, with or without padding and line breaks.
func DecodeBase64(s string) ([]byte, error) { return rita.DecodeBase64(s) }

// CompactData validates JSON and removes the whitespace between its tokens, so that a
// file's layout makes no difference. Numbers and strings are left as written.
func CompactData(data []byte) ([]byte, error) {
	var compact bytes.Buffer
	err := json.Compact(&compact, data)
	return compact.Bytes(), err
}
