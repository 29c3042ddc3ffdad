package harness

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/rita-host/rita-host/abi"
)

// content is the headers and data of a NATS message. Header names are case-sensitive.
type content struct {
	headers map[string][]string
	data    payload
}

func (c *content) fields() fields {
	return fields{
		"headers": mapOf(&c.headers, headerValues),
		"data":    c.data.asJSON("data"), "text": c.data.asText("text", "data"), "data_base64": c.data.asBase64("data_base64"),
	}
}

// wantedMessage is a publish, or the request of a call.
type wantedMessage struct {
	subject *string
	content
}

func (w *wantedMessage) read(object json.RawMessage) error {
	known := w.fields()
	known["subject"] = optional(&w.subject, textInto)
	return known.read(object)
}

func (w wantedMessage) check(d *differences, path string, got abi.Message) {
	d.text(path+".subject", got.Subject, w.subject)
	for _, name := range slices.Sorted(maps.Keys(w.headers)) {
		if !slices.Equal(got.Header[name], w.headers[name]) {
			d.add(member(path+".headers", name), d.quoteAll(got.Header[name]), d.quoteAll(w.headers[name]))
		}
	}
	d.payload(path, got.Data, w.data)
}
