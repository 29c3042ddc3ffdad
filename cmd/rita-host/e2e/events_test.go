//go:build unix

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/cli"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/events"
)

func TestWhatHappenedToAnOrder(t *testing.T) {
	s := newWorkdir(t, base+declare("mail")+declare("busy", "max_ack_pending = 10")+declare("index")+declare("carts", "filters = ['cart']"))
	for name, guest := range map[string]string{"busy": "explain", "index": "ack", "carts": "ack"} {
		s.write("plugins/"+name+".wasm", s.guest(guest))
	}
	expectEqual(s, "an empty store", s.succeed("events")+s.succeed("dlq", "list"), "no events\nno dead letters\n")
	s.contains(s.fail("events", "--follow"), "no host is running")
	p, letters := s.runUntilDeadLetters(3)
	p.await("nak", "reactor", "busy", "entity", "order.2")
	p.awaitNth(3, "ack", "reactor", "index")
	s.succeed("reactor", "create", "late", "--start", "3")

	table := collapseSpaces(s.succeed("events", "--entity", "order.2"))
	s.contains(table, "SEQUENCE STORED ENTITY TYPE REACTOR OUTCOME DETAIL 2 ", "order.2 order-placed busy retrying attempt ", "failed: busy", "index done", "late before start",
		"mail dead-lettered dead letter "+idOf(s.deadLetters("mail", "--entity", "order.2")[0]))
	s.contains(table, "cannot tell done from a dead letter that was purged")
	expectEqual(s, "rows", strings.Count(table, "order."), 4)
	s.contains(collapseSpaces(s.succeed("events", "--reactor", "late", "--from", "3")), "DETAIL 3 ", "late waiting")
	_, more := s.exec(0, "", "events", "--limit", "2", "--since", "1h", "--type", "order-placed")
	s.contains(more, "--from 3")
	for flags, want := range map[string]string{
		"--entity 1234": "TYPE.ID", "order.1": "--entity order.1", "--since 1h --from 2": "not both",
		"--tenant acme": "tenant", "--reactor nobody": "no reactor", "--entity=": "empty", "--type *": "type",
	} {
		s.contains(s.fail(strings.Fields("events "+flags)...), want)
	}

	expectEqual(s, "the summary", runJSON[[]cli.DeadLetterCount](s, "dlq", "list"), []cli.DeadLetterCount{{Reactor: "mail", Store: "orders", DeadLetters: uint64(len(letters))}})
	s.contains(collapseSpaces(s.succeed("dlq", "list", "--entity", "order.2")), "mail orders 1")

	out, err := os.Create(s.path("followed"))
	s.must(err)
	defer out.Close()
	cmd := s.command("events", "--follow", "--reactor", "index")
	cmd.Stdout = out
	follower := s.launch(cmd)
	follower.await("following; press Ctrl-C to stop")
	s.succeed("reactor", "pause", "index")
	s.publish("order.1234")
	s.eventually("the new event", func() bool { return strings.Contains(s.content("followed"), "paused") })
	s.succeed("reactor", "resume", "index")
	s.eventually("its outcome", func() bool { return strings.Contains(s.content("followed"), "done") })
	s.contains(s.console("docs/commands.md", "Events"), "order.1234")
	follower.signal(os.Interrupt)
	follower.expectExit(0)
	expectEqual(s, "old events", strings.Contains(s.content("followed"), "order.3"), false)
	s.awaitDeadLetters("mail", 4)
	p.stop()

	s.write("host.toml", base)
	s.succeed("reactor", "delete", "mail", "--yes")
	s.contains(collapseSpaces(s.succeed("dlq", "list")), "(deleted reactors) orders 4")
}

func TestEventsPrintsAnEventFile(t *testing.T) {
	s := newWorkdir(t, "")
	url := externalServer(t, serverOptionsWith(server.Permissions{})).ClientURL()
	s.write("host.toml", "[nats]\nurl = '"+url+"'\n"+`
[[store]]
name = "orders"
tenancy = true
[[store]]
name = "copy"
tenancy = true
[[store]]
name = "cloud"
stream = "CLOUD"
format = "cloudevents"
`+declare("mail", "store = 'cloud'"))
	s.write("plugins/mail.wasm", s.guest("ack"))
	js := s.jetStreamAt(url)
	cloud, err := js.CreateStream(s.Context(), jetstream.StreamConfig{Name: "CLOUD", Subjects: []string{"cloud"}})
	s.must(err)
	s.exec(0, `{"entity": "order.1", "type": "placed", "tenant": "acme", "data": {"cents": 12345678901234567890}, "meta": {"a": "b"}}
{"entity": "order.1", "type": "paid\u202e", "tenant": "other", "data_base64": "/wA="}`, "publish", "--store", "orders")
	_, err = js.Publish(s.Context(), "$ES.orders.acme.short", nil)
	s.must(err)

	table := s.succeed("events", "--store", "orders")
	s.expectPrintable(table)
	s.contains(table, "TENANT", "(undecodable)", "no reactor on the server matches it")
	file, warning := s.exec(0, "", "events", "--store", "orders", "--json")
	s.contains(warning, "cannot be decoded")
	s.write("events.json", file)
	s.contains(s.succeed("test", "plugins/mail.wasm", "events.json", "-c", "host.toml", "--reactor", "mail")+s.succeed("publish", "events.json", "--store", "copy"), "appended 2 events")
	objects := func(store string) []events.Object { return runJSON[[]events.Object](s, "events", "--store", store) }
	expectEqual(s, "the copy", objects("copy"), objects("orders"))
	expectEqual(s, "a tenant's", len(runJSON[[]events.Stored](s, "events", "--store", "copy", "--tenant", "acme")), 1)

	s.exec(0, `{"specversion": "1.0", "id": "1", "source": "/shop", "type": "placed", "subject": "order.1"}
{"specversion": "1.0", "id": "2", "source": "/shop", "type": "placed", "subject": "order.2"}`, "publish", "--store", "cloud")
	s.write("cloud.json", s.succeed("events", "--store", "cloud", "--entity", "order.2", "--json"))
	s.contains(s.succeed("test", "plugins/mail.wasm", "cloud.json", "--reactor", "mail"), "1 passed, 0 failed")
	s.contains(s.succeed("publish", "cloud.json", "--store", "cloud"), "skipped 1 duplicate")
	s.expectStored(cloud, 2)
}

func TestHelpGroupsEveryCommand(t *testing.T) {
	for _, cmd := range cli.Root().Commands() {
		if name := cmd.Name(); (cmd.GroupID == "") != (name == "help" || name == "completion" || name == "version") {
			t.Errorf("%s is in the group %q", name, cmd.GroupID)
		}
	}
}
