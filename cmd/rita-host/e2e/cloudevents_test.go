//go:build unix

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/text/encoding/unicode"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/cli"
	"github.com/rita-host/rita-host/internal/natstest"
	"github.com/rita-host/rita-host/internal/rita"
)

// newCloudWorkdir returns a workdir whose store is a stream of CloudEvents on the subjects.
func newCloudWorkdir(t *testing.T, subjects ...string) (*workdir, jetstream.Stream) {
	s := newWorkdir(t, "")
	url := natstest.Run(t).URL()
	stream, err := s.jetStreamAt(url).CreateStream(t.Context(), jetstream.StreamConfig{Name: "ORDERS", Subjects: subjects})
	s.must(err)
	s.write("host.toml", fmt.Sprintf("[nats]\nurl = %q\n", url)+s.snippets("docs/events.md", "CloudEvents", "toml")[0])
	return s, stream
}

// cloudEvent returns an event with more members, each after a comma.
func cloudEvent(source, id, members string) string {
	return fmt.Sprintf(`{"specversion":"1.0","source":%q,"id":%q,"type":"fields"%s}`, source, id, members)
}

func TestManualsCloudEventFromPublishToATest(t *testing.T) {
	s, _ := newCloudWorkdir(t, "orders.>")
	s.write("plugins/shipping-notifier.wasm", s.guest("term"))
	s.write("shipped.json", s.snippets("docs/events.md", "CloudEvents files", "json")[0])
	publish := s.snippets("docs/events.md", "CloudEvents files", "sh")[0]
	s.contains(s.shell(publish), "appended 1 event")
	s.contains(s.shell(publish), "skipped 1 duplicate")
	p := s.start()
	p.await("term", "entity", "1001", "type", "shipped")

	letter := runJSON[[]cli.DeadLetterReport](s, "dlq", "list", "shipping-notifier")[0]
	id := fmt.Sprint(letter.ID)
	s.contains(s.succeed("dlq", "show", "shipping-notifier", id), "orders.1001.shipped", "source=/shop", `{"carrier":"ups"}`)
	s.write("fixed.wasm", s.guest("ack"))
	s.runCases(0, s.succeed("dlq", "show", "shipping-notifier", id, "--json"), "fixed.wasm")
	s.succeed("dlq", "redrive", "shipping-notifier", id)
	p.await("term", "entity", "1001", "redriven", "true")
}

func TestPublishCloudEventsToTheirStream(t *testing.T) {
	s, stream := newCloudWorkdir(t, "orders.>")
	good := cloudEvent("/shop", "1", `,"subject":"7"`) + "\n"
	for _, test := range []struct{ second, subject, want string }{
		{"", "", "give one with publish --subject"},
		{"", "other.{subject}", "within orders.>"},
		{cloudEvent("/shop", "2", ""), "orders.{subject}", "line 2: --subject has {subject}"},
		{cloudEvent("/shop", "2", `,"subject":"a b"`), "orders.{subject}", "holds ' '"},
		{cloudEvent("/shop", "2", `,"subject":">"`), "orders.{subject}", "holds '>'"},
		{cloudEvent("/shop", "", ""), "orders.a", "line 2: not a valid CloudEvent: it has no id"},
		{cloudEvent("/shop", "2", `,"expect":{}`), "orders.a", "a case for rita-host test"},
		{cloudEvent("/shop", "2", `,"data":"`+strings.Repeat("x", 1<<20)+`"`), "orders.a", "the server's limit"},
		{eventLine(1), "orders.a", "takes only CloudEvents"},
	} {
		s.write("bad.json", good+test.second)
		s.contains(s.fail("publish", "bad.json", "--subject", test.subject), test.want, "nothing was appended")
	}
	s.contains(s.fail("publish", "--entity", "order.1", "--type", "paid"), "takes only CloudEvents")
	s.expectStored(stream, 0)

	first := cloudEvent("/shop", "1", `,"count":5,"data":{"to":"Zoë <😀>","price":1.10}`)
	pretty := strings.ReplaceAll("["+first+","+cloudEvent("/till", "1", "")+"]", ",", ",\r\n  ")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(pretty)
	s.must(err)
	s.write("batch.json", utf16)
	s.contains(s.succeed("publish", "batch.json", "--subject", "orders.{type}"), "appended 2 events")
	s.exec(0, `{"Subject":"orders.own","Data":"/w==","Header":{"Nats-Expected-Stream":["OTHER"],`+
		`"ce-specversion":["1.0"],"ce-id":["3"],"ce-source":["s"],"ce-type":["t"]}}`, "publish")
	for sequence, want := range map[uint64]string{1: "orders.fields " + first, 3: "orders.own \xff"} {
		msg, err := stream.GetMsg(t.Context(), sequence)
		s.must(err)
		expectEqual(s, "message", msg.Subject+" "+string(msg.Data), want)
	}
}

func TestPublishNeedsNoSubjectIfTheStreamHasOne(t *testing.T) {
	s, stream := newCloudWorkdir(t, "orders")
	s.exec(0, cloudEvent("/shop", "1", ""), "publish")
	s.expectStored(stream, 1)
}

func TestPublishCloudEventsToARitaStore(t *testing.T) {
	s := newWorkdir(t, base)
	p := s.start()
	const members = `,"subject":"order.7","region":"eu","data":[1]`
	stdout, _ := s.exec(0, cloudEvent("/shop", "1", members)+cloudEvent("/till", "1", members)+cloudEvent("/shop", "1", members), "publish")
	s.contains(stdout, "appended 2 events", "1 duplicate")
	msg, err := p.orders().GetMsg(t.Context(), 1)
	s.must(err)
	got := []string{msg.Subject, string(msg.Data), msg.Header.Get("Nats-Msg-Id"), msg.Header.Get("Rita-Meta-id"), msg.Header.Get("Rita-Meta-region")}
	expectEqual(s, "message", got, []string{"$ES.orders.order.7.fields", "[1]", "/shop 1", "1", "eu"})
	for event, want := range map[string]string{
		cloudEvent("/shop", "2", ""):               "has no subject",
		cloudEvent("/shop", "2", `,"subject":"7"`): "TYPE.ID",
		`{"source":"/shop","id":"2","type":"t"}`:   `add "specversion"`,
	} {
		_, stderr := s.exec(1, event, "publish")
		s.contains(stderr, want)
	}
}

func TestTestTakesCloudEvents(t *testing.T) {
	const store = "[[store]]\nname = 'orders'\n"
	s := newWorkdir(t, store+"stream = 'ORDERS'\nformat = 'cloudevents'\n"+declare("guest"))
	s.buildModule("./testdata/conformance/go", "guest.wasm")
	s.write("rita.toml", store+declare("guest"))
	s.write("plain.toml", store+"stream = 'ORDERS'\n"+declare("guest"))
	// The guest logs the event's fields, and then fails, as it may not emit.
	logs := func(attrs string) string {
		return `,"expect":{"status":"nak","logs":[{"message":"fields","attrs":{"source":"/shop",` + attrs + `}}]}`
	}
	key := fmt.Sprintf(`"id":"1","entity":"a b","key":%q`, rita.DeriveKey("cloudevents", "guest", "ORDERS", "/shop", "1"))
	results := s.runCases(0, strings.Join([]string{
		cloudEvent("/shop", "1", `,"name":"named","subject":"a b","sequence":"007","batch":"b","attempt":2,"data_base64":"/w=="`+
			logs(key+`,"attempt":"2","codec":"binary","bytes":"1"`)),
		cloudEvent("/shop", "2", `,"time":"2026-01-31T12:00:00Z"`+logs(`"entity":"/shop","seconds":"1769860800"`)),
		`{"Subject":"orders.a","Data":"","Header":{"ce-specversion":["1.0"],"ce-id":["1"],"ce-source":["/shop"],"ce-type":["fields"],"ce-subject":["a%20b"]}` + logs(key) + "}",
		`{"id":1,"reactor":"guest","cause":"rejected","subject":"orders.b","event":{"id":"1","entity":"a b","type":"fields","meta":{"source":"/shop"}}` + logs(key) + "}",
	}, "\n"), "guest.wasm")
	expectEqual(s, "names", []string{results[0].Name, results[1].Name}, []string{"named", "fields 2"})

	s.runCases(0, cloudEvent("/shop", "1", `,"subject":"order.7"`+logs(`"id":"/shop 1","subject":"$ES.orders.order.7.fields"`)), "guest.wasm", "-c", "rita.toml")
	_, stderr := s.exec(1, cloudEvent("/shop", "1", ""), "test", "guest.wasm", "-", "-c", "plain.toml")
	s.contains(stderr, `add format = "cloudevents"`)
	s.must(os.Remove(s.path("host.toml")))
	s.runCases(0, cloudEvent("/shop", "1", logs(`"id":"1"`)), "guest.wasm")
}
