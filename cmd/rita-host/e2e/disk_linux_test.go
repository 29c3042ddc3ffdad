package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/cli"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/toolchain"
)

// expectDiskFull checks all the places in which an operator looks.
func (h *adminHost) expectDiskFull() {
	h.Helper()
	h.contains(h.awaitReadiness("503 degraded disk"), "disk full", "free ")
	h.await("the embedded server cannot write", "error", "disk full", "level", "ERROR")
	h.contains(h.fail("publish", "--entity", "order.refused", "--type", "order-placed"), "disk full")
	table, warnings := h.exec(0, "", "reactor", "list")
	h.contains(table+warnings, "blocked", "disk full")
}

// awaitIdle waits until the reactor has finished every event.
func (s *workdir) awaitIdle(reactor string) (report cli.ReactorReport) {
	s.Helper()
	s.eventually(reactor+" to be idle", func() bool {
		report = runJSON[cli.ReactorReport](s, "reactor", "info", reactor)
		return report.Backlog == 0 && report.InFlight+report.Retrying == 0 && len(report.Problems) == 0
	})
	return report
}

// Each case has one stream's write fail in the middle of an event's only attempt.
func TestFailedWriteUsesNoAttempt(t *testing.T) {
	// One host compiles the module first, so that the others find it in the cache.
	first := newWorkdir(t, base+declare("mail"))
	wasm, err := toolchain.Go.Build(t.Context(), "testdata/effects", toolchain.Options{})
	first.must(err)
	first.write("plugins/mail.wasm", string(wasm))
	first.start().stop()

	for name, c := range map[string]struct {
		eventType, order, stream, outcome string
		deadLetters                       uint64
	}{
		"a follow-up event": {"call-relay", "none", "ES_orders", "ack", 0},
		"state":             {"call-count", "none", "KV_rita-host_state", "ack", 0},
		"a dead letter":     {"leak", "none", "rita-host_kept", "term", 1},
		"a lease":           {"call-count", "entity", "", "ack", 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := newWorkdir(t, "")
			var called atomic.Bool
			released := make(chan struct{})
			release := sync.OnceFunc(func() { close(released) })
			web := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
				called.Store(true)
				<-released
			}))
			t.Cleanup(web.Close)
			t.Cleanup(release)
			s.write("plugins/mail.wasm", string(wasm))
			s.write("key.txt", firstSecret)
			s.write("host.toml", base+adminTable+declare("mail", fmt.Sprintf(`
filters = ["order.*.%s"]
order = %q
max_deliver = 1
timeout = "5m"
kv = true
allow_emit = ["order.*.relayed"]
allow_http = [%[3]q]
config = { url = %[3]q }
secrets = { key = { file = "key.txt" } }`, c.eventType, c.order, web.URL)))
			h := s.start().withAdmin()
			s.succeed("publish", "--entity", "order.1", "--type", c.eventType)
			s.eventually("the handler's request", called.Load)

			restore := h.failWrites()
			if c.order != "none" {
				h.await("lost the lease")
			}
			release()
			h.await("embedded server:", "msg", c.stream)
			h.expectDiskFull()
			restore()
			restored := time.Now()
			h.awaitReadiness("200 ok")
			t.Log("ready after", time.Since(restored))

			h.await(c.outcome, "attempt", "1")
			expectEqual(s, "dead letters", s.awaitIdle("mail").DeadLetters, c.deadLetters)
			h.expectCount(1, "restarting the embedded server")
			s.publish("order.2")
		})
	}
}

func TestFullDisk(t *testing.T) {
	s := newWorkdir(t, "")
	disk := s.newSmallDisk()
	s.write("host.toml", strings.Replace(base, "[nats]", fmt.Sprintf("[nats]\ndata_dir = %q", disk.root+"/data"), 1)+adminTable+declare("mail", `filters = ["order"]`)+declare("rejects", `filters = ["junk"]`))
	s.write("plugins/mail.wasm", s.guest("ack"))
	s.write("plugins/rejects.wasm", s.guest("term"))
	h := s.start().withAdmin()
	s.exec(0, strings.Repeat(`{"entity":"junk.1","type":"t"}`+"\n", 200), "publish")
	s.eventually("the dead letters", func() bool { return s.awaitIdle("rejects").DeadLetters == 200 })
	handled := func() int { return int(h.scrape()["attempts_total{outcome=ack,reactor=mail}"]) }

	// Another program fills the disk. No write has failed, so no restart is needed.
	disk.leaveFree(0)
	h.expectDiskFull()
	disk.free()
	h.awaitReadiness("200 ok")
	h.expectCount(0, "restarting the embedded server")

	// Events fill it. Each that was confirmed is handled, and its ack is stored.
	disk.leaveFree(4 << 20)
	event := fmt.Sprintf(`{"entity":"order.1","type":"order-placed","data":%q}`+"\n", strings.Repeat("x", 100<<10))
	s.write("events.jsonl", strings.Repeat(event, 100))
	stderr := s.fail("publish", "events.jsonl")
	s.contains(stderr, "disk full")
	count := regexp.MustCompile(`(\d+) events went in`).FindStringSubmatch(stderr)
	if count == nil {
		t.Fatal("no count of events in", stderr)
	}
	confirmed, err := strconv.Atoi(count[1])
	s.must(err)
	h.expectDiskFull()
	disk.free()
	freed := time.Now()
	h.awaitReadiness("200 ok")
	t.Log("ready after", time.Since(freed), "with", len(h.logged("restarting the embedded server")), "restarts")
	s.publish("order.2")
	s.awaitIdle("mail")
	if got := handled(); got < confirmed+1 {
		t.Errorf("%d events were handled, and %d confirmed", got, confirmed+1)
	}
	h.expectCount(0, "the embedded server has dropped data")
	h.stop()

	// With no host, a command works within the reserve, and fails without it.
	s.publish("order.3")
	disk.leaveFree(512 << 10)
	s.contains(s.succeed("reactor", "info", "mail"), "disk full")
	s.contains(s.succeed("dlq", "purge", "rejects", "--all", "--yes"), "200")
	disk.leaveFree(0)
	s.contains(s.fail("reactor", "list"), "disk full")

	// A host that starts on a full disk waits, and then handles only the new event.
	h = s.launch(s.command("run", "host.toml")).withAdmin()
	h.await("waiting for disk space", "error", "disk full")
	s.contains(h.awaitReadiness("503 degraded disk starting"), "disk full")
	s.contains(s.fail("publish", "--entity", "order.4", "--type", "order-placed"), "disk full")
	disk.free()
	h.awaitReadiness("200 ok")
	s.awaitIdle("mail")
	expectEqual(s, "events handled after the start", handled(), 1)
}
