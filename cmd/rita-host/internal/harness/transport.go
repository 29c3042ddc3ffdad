package harness

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing/iotest"
	"time"

	"github.com/rita-host/rita-host/internal/inmem"
)

// reply is a canned response to one request.
type reply struct {
	// method and url, if set, select the request that it matches.
	method, url string

	status  int
	headers http.Header
	body    payload
	failure *string
	// delay passes before the response or the failure.
	delay time.Duration
	// cut breaks the connection after the body.
	cut bool
}

func (r *reply) read(object json.RawMessage) error {
	err := fields{
		"method": textInto(&r.method), "url": textInto(&r.url),
		"status": intInto(&r.status, 200, 599), "headers": headersInto(&r.headers), "error": optional(&r.failure, textInto),
		"body": r.body.asText("body", "json"), "json": r.body.asJSON("json"), "body_base64": r.body.asBase64("body_base64"),
		"delay": durationInto(&r.delay), "cut": flagInto(&r.cut),
	}.read(object)
	if err == nil && r.failure != nil && (r.status != 0 || r.headers != nil || r.body.key != "" || r.cut) {
		return errors.New("an error simulates a call with no response; remove it, or the status, headers, body and cut")
	}
	return err
}

func (r *reply) matches(req inmem.Request) bool {
	return (r.method == "" || strings.EqualFold(r.method, req.Method)) && (r.url == "" || r.url == req.URL)
}

func (r *reply) response(req *http.Request) (*http.Response, error) {
	if r.delay > 0 {
		select {
		case <-time.After(r.delay):
		case <-req.Context().Done():
			return nil, req.Context().Err()
		}
	}
	if r.failure != nil {
		return nil, errors.New(*r.failure)
	}
	resp := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody, Request: req}
	if r.status != 0 {
		resp.StatusCode = r.status
	}
	if r.body.isJSON {
		resp.Header.Set("Content-Type", "application/json")
	}
	for name, values := range r.headers {
		resp.Header[name] = slices.Clone(values)
	}
	if req.Method != http.MethodHead {
		resp.Body, resp.ContentLength = io.NopCloser(bytes.NewReader(r.body.bytes)), int64(len(r.body.bytes))
		if r.cut {
			resp.Body, resp.ContentLength = io.NopCloser(io.MultiReader(resp.Body, iotest.ErrReader(io.ErrUnexpectedEOF))), -1
		}
	}
	return resp, nil
}

// fakeTransport is the http.RoundTripper that replaces the network.
type fakeTransport struct {
	rules Rules

	mu sync.Mutex
	// replies holds the case's replies. Each is set to nil once used.
	replies             []*reply
	requests, unmatched []inmem.Request
}

// begin starts a case.
func (t *fakeTransport) begin(replies []reply) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.replies, t.requests, t.unmatched = nil, nil, nil
	for i := range replies {
		t.replies = append(t.replies, &replies[i])
	}
}

func (t *fakeTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	seen, err := inmem.ReadRequest(req)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.requests = append(t.requests, seen)
	for i, r := range t.replies {
		if r != nil && r.matches(seen) {
			t.replies[i] = nil
			return r.response(req)
		}
	}
	if rule := t.rules.forRequest(seen); rule != nil {
		return rule.response(req)
	}
	t.unmatched = append(t.unmatched, seen)
	return nil, errors.New("the case has no reply for this request")
}

// end returns a case's requests, and records unmatched requests and unused replies as
// differences.
func (t *fakeTransport) end(d *differences) []inmem.Request {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, req := range t.unmatched {
		d.add("http", d.show(req.Method+" "+req.URL), `no request without a reply; add one such as "http": [{"status": 200}]`)
	}
	for i, r := range t.replies {
		if r != nil {
			d.add(fmt.Sprintf("http[%d]", i), "no request", strings.Join(strings.Fields("a request "+r.method+" "+d.show(r.url)+" that uses this reply"), " "))
		}
	}
	return t.requests
}
