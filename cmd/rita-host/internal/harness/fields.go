package harness

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/events"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
)

// A reader decodes one valid JSON value into the target that it was created for.
type reader func(json.RawMessage) error

// fields has a reader for each key that an object may have.
type fields map[string]reader

func (f fields) keys() []string { return slices.Sorted(maps.Keys(f)) }

func (f fields) read(object json.RawMessage) error {
	members, err := events.Members(object)
	if err != nil {
		return err
	}
	return f.readAll(members)
}

func (f fields) readAll(members []events.Member) error {
	for _, m := range members {
		if f[m.Key] == nil {
			return fmt.Errorf("unknown key %q; the nearest known one is %q", m.Key, text.Nearest(m.Key, f.keys()))
		}
	}
	return f.readKnown(members)
}

func (f fields) readKnown(members []events.Member) error {
	for _, m := range members {
		if read := f[m.Key]; read != nil {
			if err := read(m.Value); err != nil {
				return fmt.Errorf("%s: %w", m.Key, err)
			}
		}
	}
	return nil
}

func isNull(value json.RawMessage) bool { return string(value) == "null" }

func isText(value json.RawMessage) bool { return bytes.HasPrefix(value, []byte(`"`)) }

// valueInto decodes any JSON value but null, which would silently disable a check.
func valueInto[T any](target *T, want string) reader {
	return func(value json.RawMessage) error {
		if isNull(value) || json.Unmarshal(value, target) != nil {
			return errors.New("must be " + want)
		}
		return nil
	}
}

func textInto(target *string) reader { return valueInto(target, "text; put it in quotes") }

func flagInto(target *bool) reader { return valueInto(target, "true or false, with no quotes") }

func intInto[T int | uint64](target *T, least, most T) reader {
	want := fmt.Sprintf("a whole number from %d to %d, with no quotes", least, most)
	return func(value json.RawMessage) error {
		if valueInto(target, want)(value) != nil || *target < least || *target > most {
			return errors.New("must be " + want)
		}
		return nil
	}
}

func durationInto(target *time.Duration) reader {
	return func(value json.RawMessage) (err error) {
		var s string
		if err = valueInto(&s, `a duration with its unit, in quotes, such as "30s"`)(value); err == nil {
			*target, err = config.ParseDuration(s)
		}
		return err
	}
}

// choiceInto reads one of the words, in any case, and keeps it in lower case.
func choiceInto(target *string, words ...string) reader {
	return func(value json.RawMessage) error {
		err := textInto(target)(value)
		if *target = strings.ToLower(*target); err != nil || !slices.Contains(words, *target) {
			return fmt.Errorf(`must be one of "%s"`, strings.Join(words, `", "`))
		}
		return nil
	}
}

// optional leaves the target nil unless the key is there.
func optional[T any](target **T, into func(*T) reader) reader {
	return func(value json.RawMessage) error {
		*target = new(T)
		return into(*target)(value)
	}
}

// listOf leaves the target nil unless the key is there.
func listOf[T any](target *[]T, read func(*T, json.RawMessage) error) reader {
	return func(value json.RawMessage) error {
		var items []json.RawMessage
		if err := valueInto(&items, "a list, between [ and ]")(value); err != nil {
			return err
		}
		*target = make([]T, len(items))
		for i, item := range items {
			if err := read(&(*target)[i], item); err != nil {
				return fmt.Errorf("entry %d: %w", i+1, err)
			}
		}
		return nil
	}
}

func mapOf[T any](target *map[string]T, into func(*T) reader) reader {
	return func(object json.RawMessage) error {
		members, err := events.Members(object)
		*target = make(map[string]T, len(members))
		for _, m := range members {
			var item T
			if err := into(&item)(m.Value); err != nil {
				return fmt.Errorf("%q: %w", m.Key, err)
			}
			(*target)[m.Key] = item
		}
		return err
	}
}

// textOrNull decodes null as nil, which means that the key is absent.
func textOrNull(target **string) reader {
	return func(value json.RawMessage) error {
		if json.Unmarshal(value, target) != nil {
			return errors.New("must be text in quotes, or null for none")
		}
		return nil
	}
}

// stateValueInto is [textOrNull], and also takes any bytes as {"base64": "..."}.
func stateValueInto(target **string) reader {
	return func(value json.RawMessage) error {
		var data payload
		if !bytes.HasPrefix(value, []byte("{")) {
			return textOrNull(target)(value)
		} else if (fields{"base64": data.asBase64("base64")}).read(value) != nil || data.key == "" {
			return errors.New(`must be text in quotes, or null for none, or {"base64": "..."}`)
		}
		*target = new(string(data.bytes))
		return nil
	}
}

func headerValues(list *[]string) reader {
	return func(value json.RawMessage) error {
		if isText(value) {
			value = slices.Concat([]byte("["), value, []byte("]"))
		}
		return valueInto(list, "text in quotes, or a list of texts")(value)
	}
}

// headersInto reads HTTP headers, whose names ignore case.
func headersInto(target *http.Header) reader {
	return func(object json.RawMessage) error {
		var given map[string][]string
		err := mapOf(&given, headerValues)(object)
		*target = http.Header{}
		for _, name := range slices.Sorted(maps.Keys(given)) {
			canonical := http.CanonicalHeaderKey(name)
			(*target)[canonical] = append((*target)[canonical], given[name]...)
		}
		return err
	}
}

// payload is an HTTP body or the data of an event or a message, written as text, JSON or base64.
type payload struct {
	// key is the JSON key that set the payload, or empty if none did.
	key    string
	bytes  []byte
	isJSON bool
}

func (p *payload) reader(key string, decode func(json.RawMessage) ([]byte, error)) reader {
	return func(value json.RawMessage) (err error) {
		if p.key != "" {
			return fmt.Errorf("%s is also given; keep one", p.key)
		}
		p.key = key
		p.bytes, err = decode(value)
		return err
	}
}

func (p *payload) asJSON(key string) reader {
	return p.reader(key, func(value json.RawMessage) ([]byte, error) {
		p.isJSON = true
		return events.CompactData(value)
	})
}

// asText reads text. jsonKey is the key that takes JSON instead.
func (p *payload) asText(key, jsonKey string) reader {
	return p.reader(key, func(value json.RawMessage) ([]byte, error) {
		var body string
		err := valueInto(&body, fmt.Sprintf("text in quotes; give JSON under %q", jsonKey))(value)
		return []byte(body), err
	})
}

func (p *payload) asBase64(key string) reader {
	return p.reader(key, func(value json.RawMessage) ([]byte, error) {
		var s string
		if err := textInto(&s)(value); err != nil {
			return nil, err
		}
		return events.DecodeBase64(s)
	})
}
