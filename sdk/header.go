package sdk

import (
	"maps"
	"slices"
	"strings"
)

// Header holds the values of each HTTP or NATS header, in order. Its methods ignore the
// case of names, and work on a nil Header. It converts to and from http.Header.
type Header map[string][]string

// Get returns the first value of a header, or "".
func (h Header) Get(name string) string {
	if values := h.Values(name); len(values) > 0 {
		return values[0]
	}
	return ""
}

// Values returns a copy of all values of a header.
func (h Header) Values(name string) (values []string) {
	for _, key := range h.keysFor(name) {
		values = append(values, h[key]...)
	}
	return values
}

// Set replaces the values of a header.
func (h *Header) Set(name, value string) { h.replace(name, []string{value}) }

// Add appends a value to those of a header.
func (h *Header) Add(name, value string) { h.replace(name, append(h.Values(name), value)) }

func (h *Header) replace(name string, values []string) {
	if *h == nil {
		*h = Header{}
	}
	maps.DeleteFunc(*h, func(key string, _ []string) bool { return strings.EqualFold(key, name) })
	(*h)[name] = values
}

// keysFor returns the keys that equal name ignoring case, in the order in which Fetch
// sends them. Only a map literal or a direct assignment creates more than one.
func (h Header) keysFor(name string) (keys []string) {
	for key := range h {
		if strings.EqualFold(key, name) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
