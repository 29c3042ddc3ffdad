//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/toolchain"
)

// withEffectsGuest declares the reactor "pay", which runs testdata/effects with state.
func (s *workdir) withEffectsGuest(keys ...string) (wasm string) {
	built, err := toolchain.Go.Build(s.Context(), "testdata/effects", toolchain.Options{})
	s.must(err)
	s.write("host.toml", base+declare("pay", append(keys, "kv = true")...))
	s.write("plugins/pay.wasm", string(built))
	return string(built)
}

func eventLines(types ...string) (lines string) {
	for i, eventType := range types {
		lines += fmt.Sprintf(`{"entity":"order.%d","type":%q}`+"\n", i+1, eventType)
	}
	return lines
}

// The embedded server dies with the host, before it has stored the delivery.
func TestEventThatKillsTheHostAndItsServerIsDeadLettered(t *testing.T) {
	s := newWorkdir(t, "")
	var running atomic.Pointer[os.Process]
	killer := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { _ = running.Load().Kill() }))
	t.Cleanup(killer.Close)
	s.env = []string{"KEY=" + secret}
	s.withEffectsGuest(`ack_wait = "1s"`, `backoff = ["1s"]`, `secrets = { key = { env = "KEY" } }`, fmt.Sprintf("config = { url = %q }\nallow_http = [%[1]q]", killer.URL))
	s.exec(0, eventLines("count", "count", "call", "count"), "publish")

	for kills := range 7 {
		p := s.launch(s.command("run"))
		running.Store(p.cmd.Process)
		s.eventually("the host dies or finishes", func() bool { return p.hasExited() || len(p.logged("ack", "entity", "order.4")) > 0 })
		if !p.hasExited() {
			t.Log(kills, "kills")
			expectEqual(s, "dead letters", s.awaitIdle("pay").DeadLetters, 1)
			s.contains(s.succeed("dlq", "list", "pay"), "order.3", "a host died")
			return
		}
	}
	t.Fatal("the event is tried without end")
}

func TestSwapDoesNotReplaceDeletedState(t *testing.T) {
	s := newWorkdir(t, "")
	wasm := s.withEffectsGuest()
	p := s.start()
	js := p.jetStream()
	bucket, err := js.StreamNameBySubject(t.Context(), "$KV.*.>")
	s.must(err)
	s.must(js.DeleteStream(t.Context(), bucket))
	s.exec(0, eventLines("count"), "publish")
	waits := func() bool { return strings.Contains(s.succeed("reactor", "list"), "events that need it wait") }
	s.eventually("the event waits", waits)

	p.replace("plugins/pay.wasm", variant(wasm, 1))
	p.await("module swapped")
	s.eventually("the event waits again", waits)
	p.expectCount(0, "ack")
}

func TestReplayWarnsOfUnfinishedEvents(t *testing.T) {
	s := newWorkdir(t, base+declare("mail", "max_ack_pending = 8"))
	s.write("plugins/mail.wasm", s.guest("nak"))
	s.publish("order.1")
	s.start().await("nak")
	_, stderr := s.exec(0, "", "reactor", "replay", "mail", "--from", "1", "--yes")
	s.contains(stderr, "Redelivered, not Replayed")
}
