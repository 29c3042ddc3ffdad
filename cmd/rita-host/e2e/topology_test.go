//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/toolchain"
	"github.com/rita-host/rita-host/internal/natstest"
)

// topologies start servers, and return the keys of [nats] that reach their JetStream.
var topologies = map[string]func(s *workdir) string{
	"hosted account": func(s *workdir) string {
		limits := "max_bytes_required: true, max_file: 256MB, max_mem: 0, disk_max_stream_bytes: 32MB, max_ack_pending: 500"
		return fmt.Sprintf("url = %q", natstest.RunConfig(s, natstest.LimitedAccount(limits)).URL())
	},
	"leaf node": func(s *workdir) string {
		hub := natstest.RunConfig(s, `leafnodes { listen: "127.0.0.1:-1" }`, func(o *server.Options) { o.JetStreamDomain = "hub" })
		varz, err := hub.Varz(nil)
		s.must(err)
		remote := fmt.Sprintf(`leafnodes { remotes [{ url: "nats://127.0.0.1:%d" }] }`, varz.LeafNode.Port)
		leaf := natstest.RunConfig(s, remote, func(o *server.Options) { o.JetStreamDomain = "leaf" })
		s.eventually("the leaf to reach the hub", func() bool {
			return leaf.GlobalAccount().SubscriptionInterest("$JS.hub.API.INFO")
		})
		return fmt.Sprintf("url = %q\ndomain = 'hub'", leaf.URL())
	},
	"imported API": func(s *workdir) string {
		config := strings.NewReplacer("$SHOP_PASSWORD", secret, "$HOST_PASSWORD", secret).Replace(s.snippets(otherServers, "Another account's JetStream", "conf")[0])
		return fmt.Sprintf("url = %q\napi_prefix = 'JS.shop.API'\nuser = 'host'\npassword = { env = 'PASSWORD' }", natstest.RunConfig(s, config).URL())
	},
}

const otherServers = "docs/servers.md"

func TestFeaturesOnOtherPeoplesServers(t *testing.T) {
	t.Parallel()
	for name, start := range topologies {
		t.Run(name, func(t *testing.T) {
			s := newWorkdir(t, "")
			s.env = []string{"PASSWORD=" + secret}
			wasm, err := toolchain.Go.Build(t.Context(), "testdata/effects", toolchain.Options{})
			s.must(err)
			s.write("plugins/count.wasm", string(wasm))
			s.write("plugins/mail.wasm", s.guest("term"))
			s.write("ack.wasm", s.guest("ack"))
			s.write("host.toml", "[nats]\n"+start(s)+"\n[[store]]\nname = 'orders'\n[defaults]\nbackoff = ['1h']\n"+
				declare("count", `filters = ["order.*.count", "order.*.relay"]`, "kv = true", `allow_emit = ["order"]`, `order = "entity"`, "max_ack_pending = 8")+
				declare("mail", `filters = ["order.*.relayed"]`)+
				declare("report", `schedule = "@every 1s"`, "module = 'ack.wasm'"))
			p := s.start()

			// State, order, a follow-up event and dead letters.
			s.exec(0, eventLines("count", "relay", "relay"), "publish")
			p.await("seen <order.1>.")
			p.awaitNth(2, "term", "reactor", "mail")
			s.contains(s.succeed("dlq", "list", "mail"), "order.2", "order.3")

			s.expectRollOut(1, 1, s.guest("ack"), "deploy", "mail", "ack.wasm")
			s.succeed("reactor", "pause", "mail")
			s.succeed("dlq", "redrive", "mail", "--all", "--limit", "1", "--yes")
			s.succeed("dlq", "purge", "mail", "--all", "--yes")
			s.succeed("reactor", "resume", "mail")
			p.await("ack", "reactor", "mail", "redriven", "true")
			expectEqual(s, "dead letters", s.awaitIdle("mail").DeadLetters, 0)

			s.succeed("reactor", "replay", "count", "--from", "1", "--yes")
			p.await("seen <order.1><order.1>.")
			s.awaitIdle("count")
			p.awaitNth(2, "ack", "reactor", "report", "timer", "true")
			p.stop()
			for _, line := range p.logged("", "level", "WARN") {
				t.Errorf("a warning: %v", line)
			}
		})
	}
}

func TestModulesMaxBytes(t *testing.T) {
	f := newFleet(t)
	f.edit("host.toml", "[[store]]", "modules_max_bytes = '1MiB'\n[[store]]")
	f.succeed("deploy", "mail", "term.wasm")
	const customSectionOf1MiB = "\x00\x80\x80\x40"
	f.write("large.wasm", f.guest("ack")+customSectionOf1MiB+strings.Repeat("\x00", 1<<20))
	f.contains(f.fail("deploy", "mail", "large.wasm"), "is full", "modules_max_bytes")
	f.succeed("deploy", "mail", "ack.wasm")
	f.edit("host.toml", "1MiB", "2MiB")
	f.succeed("deploy", "mail", "large.wasm")
	f.succeed("rollback", "mail", "1")
}
