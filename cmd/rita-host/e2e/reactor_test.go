//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/cli"
)

// controlChars would clear a terminal, by two routes, and reverse the rest of the line.
const controlChars = "\x1b[2J\u009b2J\u202e\x7f"

// reactorReport is a [cli.ReactorReport] with its settings decoded.
type reactorReport struct {
	cli.ReactorReport
	Config reportedSettings `json:"config"`
}

type reportedSettings struct {
	Description, Order, Start string
	Metadata                  map[string]string
	Filters, BackOff          []string
	MaxAckPending             int    `json:"max_ack_pending"`
	MaxDeliver                int    `json:"max_deliver"`
	AckWait                   string `json:"ack_wait"`
	DeadLetters               string `json:"dead_letters"`
	DeadLetterRetention       string `json:"dead_letter_retention"`
}

func (s *workdir) reactorInfo(args ...string) reactorReport {
	s.Helper()
	return runJSON[reactorReport](s, append([]string{"reactor", "info"}, args...)...)
}

// publishOrders appends an event for each of order.1 to order.n.
func (s *workdir) publishOrders(n int, flags ...string) {
	s.Helper()
	var lines strings.Builder
	for i := range n {
		fmt.Fprintf(&lines, `{"entity": "order.%d", "type": "order-placed", "data": {}}`+"\n", i+1)
	}
	s.exec(0, lines.String(), append([]string{"publish"}, flags...)...)
}

func (s *workdir) expectPrintable(output string) {
	s.Helper()
	if strings.ContainsFunc(output, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
		s.Errorf("unescaped text in %q", output)
	}
}

func collapseSpaces(table string) string { return strings.Join(strings.Fields(table), " ") }

func TestReactorLifecycleWithNoHostRunning(t *testing.T) {
	s := newWorkdir(t, base)
	expectEqual(s, "no reactors", s.succeed("reactor", "list", "--json"), "[]\n")
	s.publishOrders(3)
	create := []string{
		"reactor", "create", "audit", "--filter", "order", "--filter", "cart", "--start", "2", "--max-deliver", "4", "--backoff", "1s,2m",
		"--description", controlChars, "--metadata", "team=shop", "--metadata", "tier=1", "--dead-letter-retention", "1d",
	}
	s.contains(s.succeed(create...), "created", "backlog is 2 events")
	s.contains(s.succeed(create...), "already have")
	s.contains(s.fail("reactor", "create", "audit"), "exists with another config")

	s.succeed("reactor", "update", "audit", "--order", "entity", "--max-ack-pending", "8", "--metadata", "tier=")
	expectEqual(s, "settings", s.reactorInfo("audit").Config, reportedSettings{
		Description: controlChars, Metadata: map[string]string{"team": "shop"}, Filters: []string{"order", "cart"},
		MaxAckPending: 8, MaxDeliver: 4, AckWait: "30s", BackOff: []string{"1s", "2m0s"},
		Order: "entity", Start: "2", DeadLetters: "all", DeadLetterRetention: "24h0m0s",
	})
	s.contains(s.fail("reactor", "update", "audit", "--max-ack-pending", "-1"), "--max-ack-pending: ")
	info := s.succeed("reactor", "info", "audit")
	s.contains(info, "no host is bound", `\x1b[2J`)
	s.expectPrintable(info + s.succeed("reactor", "list", "--json"))
	s.contains(collapseSpaces(s.succeed("reactor", "list")), "audit orders 2 0 0 0 0 no unbound")
	s.contains(s.fail("reactor", "replay", "audit", "--from", "1", "--yes"), "start at sequence 2")

	s.contains(s.fail("reactor", "delete", "audit"), "2 events unfinished", "--yes")
	type deletion struct {
		Name, Store string
		Unfinished  uint64
		DeadLetters uint64 `json:"dead_letters"`
	}
	expectEqual(s, "deletion", runJSON[deletion](s, "reactor", "delete", "audit", "--yes"), deletion{"audit", "orders", 2, 0})
	s.contains(s.fail("reactor", "info", "audit"), `no reactor "audit"`)
}

func TestPauseReplayAndStatusOfARunningHost(t *testing.T) {
	s := newWorkdir(t, base+declare("good")+declare("stuck"))
	s.write("plugins/good.wasm", s.guest("ack"))
	s.write("plugins/stuck.wasm", s.guest("nak"))
	s.contains(s.fail("reactor", "info", "good"), "no consumer yet")
	p := s.start()
	s.contains(s.fail("reactor", "update", "good", "--max-deliver", "2"), "host.toml declares")
	s.contains(s.fail("reactor", "delete", "good", "--yes"), "host.toml declares")

	s.succeed("reactor", "pause", "good")
	s.publishOrders(3)
	s.eventually("the retry", func() bool { return s.reactorInfo("stuck").Retrying == 1 })
	s.contains(collapseSpaces(s.succeed("reactor", "list")), "good orders 3 0 0 0 0 yes paused", "stuck orders 2 0 1 0 0 yes blocked")
	s.contains(s.succeed("reactor", "info", "stuck"), "window of 1 is full", p.await("reactor started", "reactor", "stuck")["digest"])
	s.succeed("reactor", "resume", "good")
	p.awaitNth(3, "ack", "reactor", "good")

	s.contains(s.fail("reactor", "replay", "good", "--from", "2"), "2 events to run, 2 of them again", "--yes")
	s.contains(s.fail("reactor", "replay", "good", "--from", "9", "--yes"), "past the stream's last event")
	type replayed struct {
		Name, Store                         string
		Sequence, Events, Repeated, Skipped uint64
	}
	expectEqual(s, "replay", runJSON[replayed](s, "reactor", "replay", "good", "--from", "2", "--yes"), replayed{"good", "orders", 2, 2, 2, 0})
	p.awaitNth(5, "ack", "reactor", "good")
	s.contains(s.succeed("reactor", "replay", "good", "--from", "2001-01-01T00:00:00+02:00", "--yes"), "sequence 1: 3 events")
	p.awaitNth(8, "ack", "reactor", "good")
	p.stop()
	p.expectCount(8, "ack", "reactor", "good")
}

func TestOneNameInTwoStoresAndATenant(t *testing.T) {
	s := newWorkdir(t, base+"[[store]]\nname = 'shops'\ntenancy = true\n")
	s.contains(s.fail("reactor", "create", "audit"), "--store")
	s.contains(s.fail("reactor", "create", "audit", "--store", "shops"), "--tenant")
	s.succeed("reactor", "create", "audit", "--store", "shops", "--tenant", "acme", "--filter", "order")
	s.succeed("reactor", "update", "audit", "--max-deliver", "2")
	s.succeed("reactor", "create", "audit", "--store", "orders")
	s.contains(s.fail("reactor", "pause", "audit"), "orders, shops", "--store")
	s.succeed("reactor", "pause", "audit", "--store", "shops")

	var got []string
	for _, r := range runJSON[[]reactorReport](s, "reactor", "list") {
		got = append(got, fmt.Sprintf("%s/%s %v %v %d", r.Store, r.Tenant, r.Paused, r.Config.Filters, r.Config.MaxDeliver))
	}
	expectEqual(s, "reactors", got, []string{"orders/ false [] -1", "shops/acme true [order] 2"})
}

func TestMistakenCommandsNameTheFix(t *testing.T) {
	s := newWorkdir(t, base)
	for line, want := range map[string]string{
		"reactor lst":                           `"list"`,
		"reactor info":                          "one reactor's name",
		"reactor info a --store b":              "the file has: orders",
		"reactor update a":                      "nothing to change",
		"reactor create a.b":                    "name: ",
		"reactor create a --order fifo":         `"entity"`,
		"reactor create a --max-deliver 0":      "-1 for no limit",
		"reactor replay a":                      "--from",
		"reactor replay a --from 2025-01-31":    "with its zone",
		"dlq list nobody":                       "no reactor",
		"dlq purge a":                           "or --all",
		"dlq purge a 1 --all":                   "not both",
		"dlq purge a 1 --type x":                "not both",
		"dlq purge a --all --yes --entity=":     "is empty",
		"dlq show a one":                        "is not an ID",
		"dlq redrive a --all --rate 10":         `"10/s"`,
		"dlq list a --cause tired":              "exhausted",
		"dlq list a --since yesterday":          "how long ago",
		"reactor create a --metadata no-equals": "KEY=VALUE",
	} {
		s.contains(s.fail(strings.Fields(line)...), want)
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example of itself", cmd.CommandPath())
		}
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(cli.Root())
}
