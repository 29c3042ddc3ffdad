//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/deploy"
)

const (
	narrowFilters = `filters = ["order"]`
	wideFilters   = `filters = ["order", "invoice"]`

	narrowSubjects = "$ES.orders.order.*.*"
	wideSubjects   = "$ES.orders.invoice.*.* $ES.orders.order.*.*"

	differs = "the durable differs from this host's file"
	matches = "the durable matches this host's file again"
)

// publishBoth appends an event for order.N and one for invoice.N, for N from first to last.
func (f *fleet) publishBoth(first, last int) {
	f.Helper()
	var lines strings.Builder
	for n := first; n <= last; n++ {
		for _, kind := range []string{"order", "invoice"} {
			fmt.Fprintf(&lines, `{"entity": "%s.%d", "type": "made", "data": {}}`+"\n", kind, n)
		}
	}
	f.exec(0, lines.String(), "publish")
}

func (f *fleet) mailDurable() jetstream.ConsumerConfig {
	f.Helper()
	consumer, err := f.js.Consumer(f.Context(), "ES_orders", "mail")
	f.must(err)
	return consumer.CachedInfo().Config
}

func (f *fleet) isShared() bool { return f.mailDurable().Metadata["rita-host/shared-filters"] != "" }

func (f *fleet) subjects() string { return strings.Join(f.mailDurable().FilterSubjects, " ") }

// awaitAcks waits until the hosts together have acked n different entities of a kind.
func (f *fleet) awaitAcks(n int, kind string, hosts ...*process) {
	f.Helper()
	f.eventually(fmt.Sprint(n, " acks of ", kind), func() bool {
		entities := map[string]bool{}
		for _, p := range hosts {
			for _, ack := range p.logged("ack", "entity", kind) {
				entities[ack["entity"]] = true
			}
		}
		return len(entities) == n
	})
}

// runHost starts a host that logs every ack, and does not wait for it.
func (s *workdir) runHost() *process { return s.launch(s.command("run", "--log-level", "debug")) }

func (s *workdir) startHost() *process { return s.start("--log-level", "debug") }

func TestFiltersRollOutAndBack(t *testing.T) {
	t.Parallel()
	for _, order := range []string{"none", "entity"} {
		t.Run("order "+order, func(t *testing.T) {
			f := newFleet(t)
			file := func(filters string) string {
				return fleetFile(f.server.ClientURL(), filters, "max_ack_pending = 64", "max_deliver = 1", "order = '"+order+"'") + adminTable
			}
			a, b := f.host(), f.host()
			a.write("host.toml", file(narrowFilters))
			b.write("host.toml", file(wideFilters))
			oldA := a.startHost() // It has the lease of an ordered reactor.
			pb := b.startHost()
			f.publishBoth(1, 10)
			f.awaitAcks(10, "invoice", pb)
			oldA.await(differs, "difference", fmt.Sprint(pb.cmd.Process.Pid, " wants more"))
			f.contains(f.succeed("reactor", "list"), "warning", "wants more")
			f.contains(f.succeed("reactor", "info", "mail"), fmt.Sprint(oldA.cmd.Process.Pid, `: the durable has the filters ["invoice.*.*" "order.*.*"], and this host's file has ["order.*.*"]`))
			f.contains(oldA.withAdmin().awaitReadiness("200 degraded differs:mail"), "wants more")

			oldA.stop()
			pa := a.startHost()
			expectEqual(f.workdir, "the filters after a restart", f.subjects(), wideSubjects)
			f.publishBoth(11, 20)
			f.awaitAcks(20, "invoice", pb)
			f.awaitAcks(20, "order", oldA, pa, pb)
			oldA.expectCount(0, "ack", "entity", "invoice")
			pa.expectCount(0, "ack", "entity", "invoice")

			a.replace("host.toml", file(wideFilters))
			pa.await(matches)
			f.eventually("no mark", func() bool { return !f.isShared() })
			f.eventually("no problems", func() bool { return len(f.reactorInfo("mail").Problems) == 0 })

			b.replace("host.toml", file(narrowFilters))
			pb.await("settings applied")
			pb.await(differs, "difference", "wants more")
			f.publishBoth(21, 25)
			f.awaitAcks(5, "invoice", pa)
			f.awaitAcks(25, "order", oldA, pa, pb)
			a.replace("host.toml", file(narrowFilters))
			pa.awaitNth(2, "settings applied")
			f.eventually("the filters of the rollback", func() bool { return f.subjects() == narrowSubjects })
			pb.await(matches)
			f.publishBoth(26, 26)
			f.awaitAcks(26, "order", oldA, pa, pb)
			f.awaitAcks(20, "invoice", pb)
			f.awaitAcks(5, "invoice", pa)
			expectEqual(f.workdir, "dead letters", f.reactorInfo("mail").DeadLetters, 0)
		})
	}
}

func TestFiltersOfAnAbsentHostStayForAWhile(t *testing.T) {
	f := newFleet(t)
	a, b := f.host(narrowFilters, "max_ack_pending = 8"), f.host(wideFilters, "max_ack_pending = 8")
	pa, pb := a.runHost(), b.runHost() // At once.
	pa.await("ready", "running", "1")
	pb.await("ready", "running", "1")
	pa.await(differs, "difference", "wants more")
	f.eventually("the mark", f.isShared)
	expectEqual(f.workdir, "the filters", f.subjects(), wideSubjects)

	// With both down, only the durable can tell the first of the other.
	pb.stop()
	pa.stop()
	f.publishBoth(1, 3)
	pa = a.startHost()
	pa.await(differs, "difference", "another host may want more, and gets 1m0s to answer")
	f.awaitAcks(3, "order", pa)
	f.awaitAcks(3, "invoice", b.startHost())
}

func TestFiltersOfAHostThatIsGoneAreRemoved(t *testing.T) {
	f := newFleet(t)
	pb := f.host(wideFilters, "ack_wait = '2s'").startHost()
	pa := f.host(narrowFilters, "ack_wait = '2s'").startHost()
	pb.stop()
	// On a busy machine, a command might start only after the filter is gone.
	for _, entity := range []string{"invoice.1", "order.1", "invoice.2", "order.2"} {
		_, err := f.js.Publish(t.Context(), "$ES.orders."+entity+".made", nil)
		f.must(err)
	}
	pa.await(matches)
	expectEqual(f.workdir, "the filters", f.subjects(), narrowSubjects)
	f.awaitAcks(2, "order", pa)
	// The window is 1, so only the first invoice was delivered.
	f.contains(f.succeed("dlq", "list", "mail"), "invoice.1", "no longer select it")
	pa.expectCount(0, "ack", "entity", "invoice")
}

func TestSingleHostNarrowsItsFiltersAtOnce(t *testing.T) {
	f := newFleet(t)
	s := f.host(wideFilters)
	s.start().stop()
	f.publishBoth(1, 2)
	s.edit("host.toml", wideFilters, narrowFilters)
	p := s.start()
	expectEqual(f.workdir, "the filters", f.subjects(), narrowSubjects)
	f.awaitAcks(2, "order", p)
	p.expectCount(0, "nak")
	p.expectCount(0, differs)
}

// The test plays a host of the first release, whose replies have no filters.
func TestFiltersRemovedByAnOlderHostAreRestored(t *testing.T) {
	f := newFleet(t)
	reply, err := json.Marshal(deploy.HostReply{Host: "old:1", ID: "old", Status: &deploy.HostStatus{}})
	f.must(err)
	_, err = f.js.Conn().Subscribe("$RITA_HOST.deploy.ask", func(msg *nats.Msg) { _ = msg.Respond(reply) })
	f.must(err)
	proxy := f.proxy()
	p := f.hostAt(proxy.URL(), wideFilters).startHost()
	p.await(differs, "difference", "old:1 runs an older rita-host")
	f.publishBoth(1, 1)
	f.awaitAcks(1, "invoice", p)
	f.eventually("the acks to arrive", func() bool { r := f.reactorInfo("mail"); return r.InFlight+r.Retrying == 0 })

	awaitHeld, release := f.holdRequest(proxy, "$JS.API.CONSUMER.CREATE.ES_orders.mail")
	narrowed := f.mailDurable()
	narrowed.FilterSubjects = []string{narrowSubjects}
	consumer, err := f.js.UpdateConsumer(t.Context(), "ES_orders", narrowed)
	f.must(err)
	awaitHeld()
	f.publish("invoice.2")
	f.publish("order.2")
	f.eventually("the server to skip it", func() bool {
		if order, err := consumer.Next(jetstream.FetchMaxWait(50 * time.Millisecond)); err == nil {
			f.must(order.Ack())
		}
		info, err := consumer.Info(t.Context())
		f.must(err)
		return info.Delivered.Stream == 4
	})
	release()
	warning := p.await(differs, "difference", `removed ["invoice.*.*"]`)["difference"]
	f.eventually("the filters", func() bool { return f.subjects() == wideSubjects })
	f.contains(f.succeed("reactor", "info", "mail"), "events may have been skipped")
	p.expectCount(0, "ack", "entity", "invoice.2")

	replay := regexp.MustCompile(`rita-host (reactor replay mail --from \d+)`).FindStringSubmatch(warning)
	f.succeed(append(strings.Fields(replay[1]), "--yes")...)
	f.awaitAcks(2, "invoice", p)
}

func TestOtherSettingsThatDifferAreShown(t *testing.T) {
	f := newFleet(t)
	a := f.host("max_deliver = 3")
	pa, pb := a.start(), f.host("max_ack_pending = 8").start()
	pa.await(differs, "difference", `the durable has max_ack_pending "8", and this host's file has "1"`)
	pa.await(differs, "difference", `max_deliver`)
	expectEqual(f.workdir, "problems", len(f.reactorInfo("mail").Problems), 2)
	a.edit("host.toml", "max_deliver = 3", "max_ack_pending = 8")
	pa.await(matches)
	pb.expectCount(0, differs)
}
