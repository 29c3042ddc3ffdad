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

	"github.com/rita-host/rita-host/internal/inmem"
)

// reply is a canned answer to one request.
type reply struct {
	// method and url, where given, say which request it is for.
	method, url string

	status  int
	headers http.Header
	body    payload
	failure *string
}

func (r *reply) read(object json.RawMessage) error {
	err := fields{
		"method": textInto(&r.method), "url": textInto(&r.url),
		"status": between(&r.status, 200, 599), "headers": headersInto(&r.headers), "error": optional(&r.failure, textInto),
		"body": r.body.asText("body"), "json": r.body.asJSON("json"), "body_base64": r.body.asBase64("body_base64"),
	}.read(object)
	if err == nil && r.failure != nil && (r.status != 0 || r.headers != nil || r.body.key != "") {
		return errors.New("an error stands for a call with no response; remove it, or the status, headers and body")
	}
	return err
}

func (r *reply) answers(req inmem.Request) bool {
	return (r.method == "" || strings.EqualFold(r.method, req.Method)) && (r.url == "" || r.url == req.URL)
}

func (r *reply) response(req *http.Request) (*http.Response, error) {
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
	}
	return resp, nil
}

// web is the http.RoundTripper that takes the place of the network.
type web struct {
	mu sync.Mutex
	// replies has nil in the place of each that was used.
	replies              []*reply
	requests, unanswered []inmem.Request
}

// begin starts a case.
func (w *web) begin(replies []reply) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.replies, w.requests, w.unanswered = nil, nil, nil
	for i := range replies {
		w.replies = append(w.replies, &replies[i])
	}
}

func (w *web) RoundTrip(req *http.Request) (*http.Response, error) {
	seen, err := inmem.ReadRequest(req)
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.requests = append(w.requests, seen)
	for i, r := range w.replies {
		if r != nil && r.answers(seen) {
			w.replies[i] = nil
			return r.response(req)
		}
	}
	w.unanswered = append(w.unanswered, seen)
	return nil, errors.New("the case has no reply for this request")
}

// end gives a case's requests, and reports those and the replies that found no partner.
func (w *web) end(d *differences) []inmem.Request {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, req := range w.unanswered {
		d.add("http", d.show(req.Method+" "+req.URL), `no request without a reply; add one such as "http": [{"status": 200}]`)
	}
	for i, r := range w.replies {
		if r != nil {
			d.add(fmt.Sprintf("http[%d]", i), "no request", strings.Join(strings.Fields("a request "+r.method+" "+d.show(r.url)+" that uses this reply"), " "))
		}
	}
	return w.requests
}
