package sdktest

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"runtime/debug"
	"sync/atomic"
	"testing"

	"github.com/rita-host/rita-host/internal/inmem"
	"github.com/rita-host/rita-host/sdk"
)

// HandleHTTP has server answer the plugin's requests from now on, in memory
// and for every granted origin. To act out a broken connection, it can panic
// with http.ErrAbortHandler. Without a server, requests fail with
// sdk.ErrUnavailable.
func (p *Plugin) HandleHTTP(server http.Handler) { p.web.server.Store(&server) }

// web is the http.RoundTripper that takes the place of the network.
type web struct {
	t        *testing.T
	server   atomic.Pointer[http.Handler]
	requests inmem.Tray[sdk.Request]
}

func (w *web) RoundTrip(req *http.Request) (*http.Response, error) {
	seen, err := inmem.ReadRequest(req)
	if err != nil {
		return nil, err
	}
	w.requests.Add(sdk.Request{Method: seen.Method, URL: seen.URL, Header: sdk.Header(seen.Header), Body: seen.Body})
	server := w.server.Load()
	if server == nil || *server == nil {
		return nil, errors.New("the test has no server; call HandleHTTP before Deliver")
	}

	incoming := httptest.NewRequestWithContext(req.Context(), req.Method, req.URL.RequestURI(), bytes.NewReader(seen.Body))
	incoming.Host, incoming.Header = req.URL.Host, req.Header.Clone()
	answer := make(chan *http.Response, 1)
	// As on a network, a server that hangs does not keep the call from ending.
	go w.serve(*server, incoming, answer)
	select {
	case resp, ok := <-answer:
		if err := req.Context().Err(); err != nil {
			return nil, err
		}
		if !ok {
			return nil, errors.New("the server closed the connection")
		}
		resp.Request = req
		return resp, nil
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
}

// serve closes answer with nothing in it if the server does not return.
func (w *web) serve(server http.Handler, req *http.Request, answer chan<- *http.Response) {
	defer close(answer)
	defer func() {
		if value := recover(); value != nil && value != http.ErrAbortHandler { //nolint:errorlint // As net/http compares it.
			w.t.Errorf("the test's HTTP server panicked: %v\n%s", value, debug.Stack())
		}
	}()
	recorder := httptest.NewRecorder()
	server.ServeHTTP(recorder, req)
	if req.Method == http.MethodHead {
		recorder.Body.Reset()
	}
	answer <- recorder.Result()
}
