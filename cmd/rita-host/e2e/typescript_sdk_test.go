//go:build unix

package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/cmd/rita-host/e2e/internal/testbuild"
	"github.com/rita-host/rita-host/host/plugin"
)

// typeScriptFrom copies a directory of the repository over a new TypeScript project, and builds it.
func typeScriptFrom(t *testing.T, dir string) *workdir {
	testbuild.Require(t)
	testbuild.SkipUnderRace(t)
	s := typeScriptWorkdir(t)
	s.succeed("new", ".", "--lang", "typescript")
	for name, content := range (&workdir{T: t, dir: s.repoPath(dir)}).tree() {
		if content != "" {
			s.write(name, content)
		}
	}
	s.succeed("build", ".")
	return s
}

func loadOneInstance(s *workdir, module string, grants plugin.Grants) *plugin.Plugin {
	guest, err := plugin.Load(s.Context(), []byte(s.content(module)), plugin.Config{
		Timeout: waitLimit, Concurrency: 1, Logger: slog.New(slog.DiscardHandler), Grants: grants,
	})
	s.must(err)
	s.Cleanup(func() { _ = guest.Close() })
	return guest
}

func TestTypeScriptBeyondConformance(t *testing.T) {
	s := typeScriptFrom(t, "cmd/rita-host/e2e/testdata/typescript-sdk")
	// The large number takes the slower parser, which needs more stack.
	nested := func(depth int, expect string) string {
		data := strings.Repeat("[", depth) + "9007199254740993" + strings.Repeat("]", depth)
		return `{"entity":"order.1","type":"echo","data":` + data + `,"expect":` + expect + "}\n"
	}
	s.write("cases.jsonl", s.content("cases.jsonl")+nested(1000, `{"status":"ack"}`)+nested(1001, `{"status":"term","reason":"1,000 levels"}`))
	s.succeed("test", projectModule, "cases.jsonl")
	expectIndependentInstances(s)
}

// expectIndependentInstances checks that an instance's randomness and clock come neither from the
// build nor from another instance.
func expectIndependentInstances(s *workdir) {
	guest := loadOneInstance(s, projectModule, plugin.Grants{})
	seen := map[any]bool{}
	for range 3 {
		before := time.Now().UnixMilli()
		if err := guest.Handle(s.Context(), &abi.Event{Type: "never"}); err == nil {
			s.Fatal("got an Ack; want a fault, which replaces the instance")
		}
		var got struct {
			Random      [2]float64
			UUID        string
			Now, Origin float64
			AtBuildTime struct{ Now, Origin float64 }
		}
		s.must(json.Unmarshal([]byte(nakReason(s, guest.Handle(s.Context(), &abi.Event{Type: "instance"}))), &got))
		after := time.Now().UnixMilli()

		for _, value := range []any{got.Random[0], got.Random[1], got.UUID} {
			if seen[value] {
				s.Errorf("the random value %v came twice", value)
			}
			seen[value] = true
		}
		if origin := int64(got.Origin); origin < before || origin > after || got.Now < 0 || got.Now > float64(after-before+1) {
			s.Errorf("an instance that ran between %d and %d has the origin %d and the time %v", before, after, origin, got.Now)
		}
		if got.AtBuildTime.Now != 0 || got.AtBuildTime.Origin != 0 {
			s.Errorf("top-level code saw the clock at %+v", got.AtBuildTime)
		}
	}
}

// webhookReceiver keeps the last request.
type webhookReceiver struct {
	header http.Header
	body   []byte
}

func (w *webhookReceiver) RoundTrip(req *http.Request) (_ *http.Response, err error) {
	w.header = req.Header
	w.body, err = io.ReadAll(req.Body)
	return &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody}, err
}

func TestShippingNotifierInTypeScript(t *testing.T) {
	const module, url, key = "plugins/shipping-notifier.wasm", "https://hooks.example.com", "test-signing-key"
	s := typeScriptFrom(t, "plugins/shipping-notifier-ts")
	s.env = append(s.env, "WEBHOOK_KEY="+key)
	s.contains(s.succeed("test", module, "test.json"), "5 passed")

	s.edit("host.toml", url+"/shipped", "offline")
	const toAda = `{"email":"ada@example.com"}`
	s.exec(0, `{"entity":"order.1","type":"order-shipped","data":`+toAda+`,"expect":{"logs":["to=ada@example.com"],"requests":[]}}`, "test", module, "-")

	// A case cannot check the signature, which depends on the time.
	receiver := &webhookReceiver{}
	guest := loadOneInstance(s, module, plugin.Grants{
		AllowHTTP: []string{url}, Transport: receiver, Config: map[string]string{"url": url}, Secrets: map[string]string{"signing_key": key},
	})
	s.must(guest.Handle(t.Context(), &abi.Event{Entity: "order.1", Type: "order-shipped", IdempotencyKey: "key-1", Data: []byte(toAda)}))
	mac := hmac.New(sha256.New, []byte(key))
	fmt.Fprintf(mac, "key-1.%s.%s", receiver.header.Get("Webhook-Timestamp"), receiver.body)
	if got, want := receiver.header.Get("Webhook-Signature"), "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)); got != want {
		t.Errorf("the signature is %s, want %s", got, want)
	}
}
