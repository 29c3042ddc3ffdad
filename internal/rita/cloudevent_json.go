package rita

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// CloudEventsJSON is the media type of a CloudEvent in the JSON format.
const CloudEventsJSON = "application/cloudevents+json"

// readJSON reads a CloudEvent in the JSON format.
func (ce *CloudEvent) readJSON(body []byte) error {
	const fix = "send one event as a JSON object, or its attributes as headers with ce-specversion: 1.0"
	var members map[string]json.RawMessage
	err := json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), &members)
	if _, isSyntax := errors.AsType[*json.SyntaxError](err); isSyntax {
		return fmt.Errorf("its body is not JSON: %w; %s", err, fix)
	} else if err != nil {
		return errors.New("its body is not a JSON object; " + fix)
	}
	// Any other error would mislead for JSON that is not meant as a CloudEvent.
	if members["specversion"] == nil {
		return errors.New(`it has no specversion; add "specversion": "1.0" to the JSON, or send its attributes as headers with ce-specversion: 1.0`)
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if value := members[name]; name != "data" && name != "data_base64" && !isNull(value) {
			if err := ce.setJSON(name, value); err != nil {
				return err
			}
		}
	}
	return ce.readData(members["data"], members["data_base64"])
}

func (ce *CloudEvent) setJSON(name string, value json.RawMessage) error {
	text := string(value)
	switch {
	case !utf8.Valid(value): // Unmarshal would replace the bytes, and two IDs could become one.
	case value[0] == '"':
		text = unquoteJSON(value)
	case isCoreAttribute(strings.ToLower(name)):
		return fmt.Errorf("its %s must be text; put it in quotes", name)
	case value[0] == '{' || value[0] == '[':
		return fmt.Errorf(`the attribute %.80q is not text, a number or a boolean; move it into "data"`, name)
	}
	return ce.set(name, text)
}

// readData takes the members data and data_base64, each of which may be nil.
func (ce *CloudEvent) readData(data, encoded json.RawMessage) (err error) {
	declared := codecOf(ce.Attributes["datacontenttype"])
	if !isNull(encoded) {
		if !isNull(data) {
			return errors.New("it has both data and data_base64; keep one")
		}
		if encoded[0] != '"' {
			return errors.New("its data_base64 must be text; put it in quotes")
		}
		if ce.data, err = DecodeBase64(unquoteJSON(encoded)); err != nil {
			return fmt.Errorf("its data_base64 cannot be decoded: %w; use standard base64, with + and /", err)
		}
		ce.codec = cmp.Or(declared, "binary")
		return nil
	}
	switch ce.codec = cmp.Or(declared, "json"); {
	case ce.codec == "json":
		ce.data = data
	case isNull(data):
	case data[0] == '"':
		ce.data = []byte(unquoteJSON(data))
	default:
		ce.data = data
	}
	return nil
}

// isNull includes a missing member.
func isNull(value json.RawMessage) bool { return value == nil || string(value) == "null" }

// unquoteJSON returns the text of a valid JSON string.
func unquoteJSON(value json.RawMessage) (text string) {
	_ = json.Unmarshal(value, &text) // It is valid.
	return text
}

// DecodeBase64 reads the standard alphabet, with or without padding and line breaks.
func DecodeBase64(s string) ([]byte, error) {
	return base64.RawStdEncoding.DecodeString(strings.TrimRight(s, "=\r\n"))
}
