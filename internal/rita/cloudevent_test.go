package rita

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/rita-host/rita-host/abi"
)

var cloudLayout = Layout{Plain: "ORDERS", CloudEvents: true}

// cloudMessage takes each header as "NAME: VALUE".
func cloudMessage(body string, headers ...string) Message {
	msg := Message{Subject: "orders.7.paid", Header: map[string][]string{}, Data: []byte(body)}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		msg.Header[name] = append(msg.Header[name], value)
	}
	return msg
}

func binaryMode(body string, headers ...string) Message {
	return cloudMessage(body, append(headers, "ce-specversion: 1.0", "ce-id: e1", "ce-source: /shop", "ce-type: paid")...)
}

func structuredMode(members string, headers ...string) Message {
	return cloudMessage(`{"specversion":"1.0","id":"e1","source":"/shop","type":"paid"`+members+"}", headers...)
}

func decodeCloud(t *testing.T, layout Layout, msg Message) *abi.Event {
	t.Helper()
	ev := &abi.Event{Meta: map[string]string{"stale": "from the previous event"}}
	if err := layout.Decode(ev, msg, 3, time.Unix(100, 0)); err != nil {
		t.Fatalf("%s %s: %v", msg.Header, msg.Data, err)
	}
	if key := layout.Entity(msg); key != ev.Entity {
		t.Errorf("the ordering key is %q, and the entity %q", key, ev.Entity)
	}
	return ev
}

func TestBothModesGiveOneEvent(t *testing.T) {
	const members = `,"subject":"Euro € 😀","time":"2026-01-31t13:00:00.5+01:00","datacontenttype":"application/json",` +
		`"traceparent":"00-1","Count":5,"urgent":true,"unset":null,"dataschema":"","data":{"n": 1.10}`
	withBOM := structuredMode(members, "cause-depth: 2")
	withBOM.Data = append([]byte("\ufeff"), withBOM.Data...)
	want := &abi.Event{
		ID: "e1", Entity: "Euro € 😀", Type: "paid", Subject: "orders.7.paid", Codec: "json", Data: []byte(`{"n": 1.10}`), Sequence: 3,
		Time: time.Date(2026, 1, 31, 12, 0, 0, 5e8, time.UTC),
		Meta: map[string]string{
			"source": "/shop", "subject": "Euro € 😀", "datacontenttype": "application/json",
			"traceparent": "00-1", "count": "5", "urgent": "true", "cause-depth": "2",
		},
	}
	for _, msg := range []Message{
		structuredMode(members, "cause-depth: 2", "source: a header"),
		withBOM,
		binaryMode(`{"n": 1.10}`, "cause-depth: 2", "CE-Subject: Euro%20%e2%82%AC%20%F0%9F%98%80", "Ce-Time: 2026-01-31T12:00:00.5Z",
			"ce-datacontenttype: application/json", "ce-traceparent: 00-1", "ce-count: 5", "ce-urgent: true"),
	} {
		if got := decodeCloud(t, cloudLayout, msg); !reflect.DeepEqual(got, want) {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	}
}

func TestCloudEventData(t *testing.T) {
	for _, test := range []struct {
		msg         Message
		codec, data string
	}{
		{structuredMode(``), "json", ``},
		{structuredMode(`,"data":null`), "json", `null`},
		{structuredMode(`,"data":"a"`), "json", `"a"`},
		{structuredMode(`,"data":"a","datacontenttype":"Application/LD+JSON; charset=utf-8"`), "json", `"a"`},
		{structuredMode(`,"data":"<a b=\"c\"/>","datacontenttype":"application/xml"`), "binary", `<a b="c"/>`},
		{structuredMode(`,"data":null,"data_base64":"e30="`), "binary", `{}`},
		{structuredMode(`,"data_base64":"e30","datacontenttype":"application/protobuf"`), "protobuf", `{}`},
		{structuredMode(`,"data":1`, "content-TYPE: Application/CloudEvents+JSON; charset=utf-8", "ce-specversion: 1.0"), "json", `1`},
		{binaryMode("\xff"), "", "\xff"},
		{binaryMode("\x80", "Content-Type: application/x-msgpack"), "msgpack", "\x80"},
		{binaryMode("a", "Content-Type: application/json", "ce-datacontenttype: text/plain"), "binary", "a"},
	} {
		ev := decodeCloud(t, cloudLayout, test.msg)
		if ev.Codec != test.codec || string(ev.Data) != test.data || ev.Entity != "/shop" || ev.Time.Unix() != 100 {
			t.Errorf("%s %s: got %+v", test.msg.Header, test.msg.Data, ev)
		}
	}
}

func TestCloudEventHeaderValues(t *testing.T) {
	for value, want := range map[string]string{
		`a+b c`: `a+b c`, `%2541`: `%41`, `5%`: `5%`, `Zoë`: `Zoë`,
		`"a \"b\" \\ %41"`: `a "b" \ A`, `"a" or "b"`: `"a" or "b"`, `"a\"`: `"a\"`, `"`: `"`,
	} {
		if got := decodeCloud(t, cloudLayout, binaryMode("", "ce-note: "+value)).Meta["note"]; got != want {
			t.Errorf("%s: got %s, want %s", value, got, want)
		}
	}
}

func TestEntityTokenWinsOverTheCloudEventsSubject(t *testing.T) {
	layout := cloudLayout
	layout.EntityToken = 2
	if ev := decodeCloud(t, layout, structuredMode(`,"subject":"s"`)); ev.Entity != "7" || ev.Type != "paid" || ev.Meta["subject"] != "s" {
		t.Errorf("got %+v", ev)
	}
}

func TestInvalidCloudEvents(t *testing.T) {
	for want, msg := range map[string]Message{
		"its body is not JSON":                cloudMessage("hello"),
		"not a JSON object":                   cloudMessage("[]"),
		`add "specversion"`:                   cloudMessage(`{"order_id":{}}`),
		"but no ce-specversion":               cloudMessage("{}", "ce-id: 1"),
		"add a header such as ce-source":      cloudMessage("", "ce-specversion: 1.0", "ce-id: 1"),
		`add one such as "id"`:                cloudMessage(`{"specversion":"1.0","id":""}`),
		`specversion is "0.3"`:                cloudMessage(`{"specversion":"0.3","id":"1","source":"s","type":"t"}`),
		"specversion must be text":            cloudMessage(`{"specversion":1.0}`),
		"one event in each message":           cloudMessage("[]", "Content-Type: application/cloudevents-batch+json"),
		"with the zone":                       structuredMode(`,"time":"2026-01-31T12:00:00"`),
		`"order_id" cannot name an attribute`: structuredMode(`,"order_id":1`),
		"not text, a number or a boolean":     structuredMode(`,"extra":{}`),
		"is named data":                       structuredMode(`,"Data":1`),
		"both data and data_base64":           structuredMode(`,"data":1,"data_base64":""`),
		"use standard base64":                 structuredMode(`,"data_base64":"-_"`),
		"data_base64 must be text":            structuredMode(`,"data_base64":1`),
		"note is not UTF-8":                   structuredMode(",\"note\":\"\xff\""),
		"subject is not UTF-8":                binaryMode("", "ce-subject: %C0%A0"),
		"control character":                   binaryMode("", "ce-subject: a%0Ab"),
		"id has two values":                   binaryMode("", "CE-ID: e2"),
		"a copy without its data":             binaryMode("", "Nats-Msg-Size: 2"),
		ErrMarker.Error():                     cloudMessage("", "Nats-Marker-Reason: MaxAge"),
	} {
		if err := cloudLayout.Decode(new(abi.Event), msg, 1, time.Time{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestCloudEventKeyNeverChanges(t *testing.T) {
	const want = "52f3d26d2381b3b5a7d016ce6cc56271"
	if got := cloudLayout.IdempotencyKey("r", decodeCloud(t, cloudLayout, structuredMode(""))); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
