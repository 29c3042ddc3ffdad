package main

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/rita-host/rita-host/sdk"
	"github.com/rita-host/rita-host/sdk/sdktest"
)

func TestTransport(t *testing.T) {
	const api = "https://api.example.com"
	sdktest.Run(t, sdktest.Config{AllowHTTP: []string{api}}, func(t *testing.T, p *sdktest.Plugin) {
		p.HandleHTTP(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header()["X-Tag"] = r.Header["X-Tag"]
			w.Header().Set("Content-Length", "4")
			w.WriteHeader(http.StatusAccepted)
			_, _ = io.Copy(w, r.Body)
		}))
		for way, want := range map[string]string{
			"no-context":        "202 Accepted [a b] 4 ping",
			"request-context":   "202 Accepted [a b] 4 ping",
			"transport-context": "202 Accepted [a b] 4 ping",
			"head":              "202 Accepted [] 4 ",
		} {
			got := p.Deliver(sdk.Event{Type: way, Data: []byte(api)})
			if got.Status != sdktest.Ack || len(got.Logs) != 1 || got.Logs[0].Message != want {
				t.Errorf("%s: got %+v, want %q", way, got, want)
			}
			got = p.Deliver(sdk.Event{Type: way, Data: []byte("https://other.example.com")})
			if got.Status != sdktest.Nak || !strings.HasPrefix(got.Reason, "denied true") || len(got.Requests) != 0 {
				t.Errorf("%s: got %+v, want a refusal", way, got)
			}
		}
	})
}
