//go:build unix

package e2e

import (
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/toolchain"
)

const (
	// secretPrefix is the start of each secret of this test.
	secretPrefix  = "hush-7c1e"
	firstSecret   = secretPrefix + "-first"
	rotatedSecret = secretPrefix + "-rotated"
	headerSecret  = secretPrefix + "-header"
)

// effectsConfig takes the server's origin. All reactors run one module.
const effectsConfig = `
[nats]
listen = "127.0.0.1:0"
[[store]]
name = "orders"
tenancy = true
[defaults]
tenant = "acme"
max_deliver = 1
config = { url = "%[1]s" }

[[reactor]]
name = "caller"
module = "effects.wasm"
filters = ["order.*.call", "order.*.leak", "order.*.crash"]
allow_http = ["%[1]s"]
http_headers = [{ origin = "%[1]s", name = "X-Key", secret = { env = "HEADER_KEY" } }]
secrets = { key = { file = "key.txt" } }

[[reactor]]
name = "keyless"
module = "effects.wasm"
filters = ["none"]
secrets = { mail_key = { file = "absent.txt" } }

[[reactor]]
name = "ungranted"
module = "effects.wasm"
filters = ["denied"]

[[reactor]]
name = "counter"
module = "counter.wasm"
filters = ["order.*.count"]
kv = true

[[reactor]]
name = "other-counter"
module = "effects.wasm"
filters = ["user.*.count"]
kv = true

[[reactor]]
name = "acme-relay"
module = "effects.wasm"
filters = ["order.*.relay", "order.*.loop"]
allow_emit = ["order.*.relayed", "order.*.loop"]

[[reactor]]
name = "globex-relay"
tenant = "globex"
module = "effects.wasm"
filters = ["order.*.relay"]
allow_emit = ["order.*.relayed"]
`

// The steps share one host, so that the guest is built and compiled once.
func TestEffectsEndToEnd(t *testing.T) {
	s := newWorkdir(t, "")
	var posted atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posted.Store(string(body))
		_, _ = io.WriteString(w, r.Header.Get("X-Key")) // So that the guest can leak this one too.
	}))
	t.Cleanup(server.Close)

	wasm, err := toolchain.Go.Build(t.Context(), "testdata/effects", toolchain.Options{})
	s.must(err)
	s.env = []string{"HEADER_KEY=" + headerSecret}
	s.write("host.toml", fmt.Sprintf(effectsConfig, server.URL))
	s.write("effects.wasm", string(wasm))
	s.write("counter.wasm", string(wasm))
	s.write("key.txt", firstSecret+"\n")

	first := s.start()
	expectMissingSecretStopsOneReactor(first)
	expectRotation(first, &posted)
	expectMasking(first)
	expectRefusalsNameTheKey(first, server.URL)
	expectStateSurvivesASwap(first, string(wasm))
	expectEmitsStayInTheTenant(first)
	expectChainStops(first)
	// The next start creates the consumer again, which delivers its events again.
	s.must(first.orders().DeleteConsumer(t.Context(), "globex-relay"))
	first.stop()

	second := s.start()
	second.publishAs("acme", "order.3", "count")
	second.await("seen <order.1><order.2><order.3>.")
	second.await("ack", "reactor", "globex-relay")
	second.expectEvents("globex.order.*.relayed", 1)
	second.stop()

	stdout, stderr := s.exec(0, "", "check", "host.toml")
	if strings.Contains(first.output()+second.output()+stdout+stderr, secretPrefix) {
		t.Errorf("a log or this output shows a secret:\n%s%s", stdout, stderr)
	}
	expectNoSecretStored(s)
}

func expectMissingSecretStopsOneReactor(p *process) {
	p.await("reactor is not running", "reactor", "keyless", "error", `secret "mail_key"`)
	p.expectCount(1, "reactor is not running")
	p.expectCount(6, "reactor started")
	p.replace("absent.txt", secretPrefix+"-late")
	p.await("reactor started", "reactor", "keyless")
}

func expectRotation(p *process, posted *atomic.Value) {
	expectPosted := func(entity, want string) {
		p.publishAs("acme", entity, "call")
		p.await("ack", "reactor", "caller", "entity", entity)
		if got := posted.Load(); got != want {
			p.Errorf("the guest sent the secret %q, want %q", got, want)
		}
	}
	expectPosted("order.1", firstSecret)
	p.replace("key.txt", rotatedSecret+"\n")
	p.await("settings applied", "reactor", "caller")
	expectPosted("order.2", rotatedSecret)
}

func expectMasking(p *process) {
	p.publishAs("acme", "order.1", "leak")
	p.await("logged *** and ***", "guest", "*** and ***")
	p.await("printed *** and ***")
	p.await("term", "reason", "leaked *** and ***")
	p.publishAs("acme", "order.1", "crash")
	p.await("guest fault", "stack", "crashed with *** and ***")
	p.await("", "type", "crash", "reason", "crashed with *** and ***")
}

func expectRefusalsNameTheKey(p *process, origin string) {
	for _, refusal := range []struct{ eventType, key, value string }{
		{"call", "allow_http", origin},
		{"count", "kv", "true"},
		{"relay", "allow_emit", "denied.*.relayed"},
	} {
		p.publishAs("acme", "denied.1", refusal.eventType)
		p.await("refused a request", "reactor", "ungranted", "key", refusal.key, "value", refusal.value)
	}
}

func expectStateSurvivesASwap(p *process, wasm string) {
	p.publishAs("acme", "order.1", "count")
	p.await("seen <order.1>.", "reactor", "counter")
	p.publishAs("acme", "user.1", "count")
	p.await("seen <user.1>.", "reactor", "other-counter")
	for i, module := range []string{p.guest("ack"), wasm} {
		p.replace("counter.wasm", module)
		p.awaitNth(i+1, "module swapped", "reactor", "counter")
	}
	p.publishAs("acme", "order.2", "count")
	p.await("seen <order.1><order.2>.")
}

func expectEmitsStayInTheTenant(p *process) {
	for _, tenant := range []string{"globex", "acme"} {
		p.expectEvents(tenant+".order.*.relayed", 0)
		p.publishAs(tenant, "order.1", "relay")
		p.await("ack", "reactor", tenant+"-relay")
		p.expectEvents(tenant+".order.*.relayed", 1)
	}
	p.expectEvents("*.order.*.relayed", 2)
}

func expectChainStops(p *process) {
	const depth = 16
	p.publishAs("acme", "order.1", "loop")
	p.await("term", "type", "loop", "reason", fmt.Sprint("a depth of ", depth))
	p.expectEvents("acme.order.*.loop", 1+depth)
}

func expectNoSecretStored(s *workdir) {
	var stored strings.Builder
	data := os.DirFS(s.path(".rita-host"))
	s.must(fs.WalkDir(data, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := fs.ReadFile(data, name)
		if strings.Contains(string(content), secretPrefix) {
			s.Errorf("%s holds a secret", name)
		}
		stored.Write(content)
		return err
	}))
	// These show that the search can read the dead letters.
	for _, reason := range []string{"leaked *** and ***", "panic: crashed with *** and ***"} {
		if !strings.Contains(stored.String(), `"reason":"`+reason) {
			s.Errorf("the data directory has no dead letter with the reason %q", reason)
		}
	}
}

func (p *process) publishAs(tenant, entity, eventType string) {
	p.Helper()
	p.succeed("publish", "--tenant", tenant, "--entity", entity, "--type", eventType, "--data", "{}")
}

// expectEvents counts the stored events that match TENANT.ENTITY.TYPE.
func (p *process) expectEvents(pattern string, want uint64) {
	p.Helper()
	info, err := p.orders().Info(p.Context(), jetstream.WithSubjectFilter("$ES.orders."+pattern))
	p.must(err)
	var got uint64
	for _, count := range info.State.Subjects {
		got += count
	}
	if got != want {
		p.Errorf("%d events match %s, want %d", got, pattern, want)
	}
}
