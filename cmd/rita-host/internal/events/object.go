package events

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
)

var keys = []string{"entity", "type", "data", "meta", "id", "time", "tenant", "codec", "data_base64"}

// parseObject reads one event from valid JSON. It takes the members one by one
// because json.Unmarshal would let the second of two equal keys win unseen.
func parseObject(object json.RawMessage) (*abi.Event, error) {
	if !utf8.Valid(object) {
		return nil, text.ErrNotUTF8
	}
	members := json.NewDecoder(bytes.NewReader(object))
	if open, _ := members.Token(); open != json.Delim('{') {
		return nil, errors.New(`an event is an object, such as {"entity": "order.1001", "type": "order-placed", "data": {}}`)
	}
	event := &abi.Event{}
	var seen []string
	for members.More() {
		token, _ := members.Token()
		key, _ := token.(string)
		if slices.Contains(seen, key) {
			return nil, fmt.Errorf("the key %q is there twice; keep one", key)
		}
		seen = append(seen, key)
		if err := readMember(event, key, members); err != nil {
			return nil, err
		}
	}

	isJSON, isBase64 := slices.Contains(seen, "data"), slices.Contains(seen, "data_base64")
	switch {
	case event.Entity == "":
		return nil, errors.New(`the event has no entity; add one such as "entity": "order.1001"`)
	case event.Type == "":
		return nil, errors.New(`the event has no type; add one such as "type": "order-placed"`)
	case isJSON && isBase64:
		return nil, errors.New("the event has both data and data_base64; keep one")
	case isJSON && event.Codec != "" && event.Codec != "json":
		return nil, fmt.Errorf("data is JSON, but the codec is %q; give the encoded bytes as data_base64", event.Codec)
	case isBase64:
		event.Codec = cmp.Or(event.Codec, "binary")
	}
	return event, nil
}

func readMember(event *abi.Event, key string, value *json.Decoder) (err error) {
	readText := func(target *string) error {
		if value.Decode(target) != nil {
			return fmt.Errorf("%s must be text; put it in quotes", key)
		}
		return nil
	}
	var spelled string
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
		if value.Decode(&event.Meta) != nil {
			return errors.New(`meta must be an object whose values are text, such as {"attempt": "1"}`)
		}
	case "time":
		if value.Decode(&spelled) != nil {
			return errors.New(`time must be text, such as "2025-01-31T09:30:00Z"`)
		}
		event.Time, err = parseTime(spelled)
	case "data":
		var data json.RawMessage
		if err = value.Decode(&data); err == nil {
			event.Data, err = CompactData(data)
		}
	case "data_base64":
		if err := readText(&spelled); err != nil {
			return err
		}
		if event.Data, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(spelled, "=\r\n")); err != nil {
			return fmt.Errorf("data_base64 is not standard base64: %w", err)
		}
	default:
		return fmt.Errorf("unknown key %q; the nearest known one is %q, and the event's own fields go inside data", key, text.Nearest(key, keys))
	}
	return err
}

func parseTime(spelled string) (time.Time, error) {
	if spelled == "" {
		return time.Time{}, nil
	}
	when, err := time.Parse(time.RFC3339Nano, strings.Replace(strings.ToUpper(spelled), " ", "T", 1))
	if err != nil {
		return time.Time{}, fmt.Errorf(`time is %q; write RFC 3339, with the zone, such as "2025-01-31T09:30:00Z"`, spelled)
	}
	return when, nil
}

// CompactData checks JSON and drops the space between its tokens, so that a
// file's layout makes no difference. Numbers and strings keep their spelling.
func CompactData(data []byte) ([]byte, error) {
	var compact bytes.Buffer
	err := json.Compact(&compact, data)
	return compact.Bytes(), err
}
