package host_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/host"
	"github.com/rita-host/rita-host/internal/natstest"
)

func (r *rig) stream() jetstream.Stream {
	r.Helper()
	s, err := r.js.Stream(r.Context(), stream)
	r.must(err)
	return s
}

func TestNewStoreIsARitaStream(t *testing.T) {
	t.Parallel()
	for _, tenancy := range []bool{false, true} {
		cfg := join(t, natstest.Run(t), host.StoreConfig{Tenancy: tenancy}).stream().CachedInfo().Config
		if !slices.Equal(cfg.Subjects, []string{"$ES.orders.>"}) || !cfg.AllowAtomicPublish || !cfg.AllowDirect ||
			cfg.Storage != jetstream.FileStorage || (cfg.Metadata["rita.tenant"] == "1") != tenancy {
			t.Errorf("tenancy %v: stream = %+v", tenancy, cfg)
		}
	}
}

func TestOpenLeavesAnExistingStreamAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	cfg := r.stream().CachedInfo().Config
	cfg.MaxAge = time.Hour
	_, err := r.js.UpdateStream(t.Context(), cfg)
	r.must(err)

	_, err = host.OpenStore(t.Context(), r.js, host.StoreConfig{Name: "orders", Replicas: 3})
	r.must(err)
	if got := r.stream().CachedInfo().Config; got.MaxAge != time.Hour || got.Replicas != 1 {
		t.Errorf("stream = %+v", got)
	}
	_, err = host.OpenStore(t.Context(), r.js, host.StoreConfig{Name: "orders", Tenancy: true})
	r.wantErr(err, host.ErrTenantNotSupported)
}

func TestOpenExplainsWhatIsWrong(t *testing.T) {
	t.Parallel()
	conn, err := host.Connect(natstest.Run(t, func(o *server.Options) { o.JetStream = false }).URL())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	js, _ := jetstream.New(conn)
	_, err = host.OpenStore(t.Context(), js, host.StoreConfig{Name: "orders"})
	wantText(t, err, "-js")
	_, err = host.OpenStore(t.Context(), js, host.StoreConfig{Name: "my.orders", Replicas: 9})
	wantText(t, err, `"my.orders" holds '.'`, "Replicas: is 9")
}

type ritaMessage struct {
	Subject string            `json:"subject"`
	Headers map[string]string `json:"headers"`
	Data    []byte            `json:"data_base64"`
}

func ritaMessages(r *rig) []ritaMessage {
	file, err := os.ReadFile("../testdata/rita-messages.jsonl")
	r.must(err)
	var messages []ritaMessage
	for lines := bufio.NewScanner(bytes.NewReader(file)); lines.Scan(); {
		var m ritaMessage
		r.must(json.Unmarshal(lines.Bytes(), &m))
		messages = append(messages, m)
	}
	if len(messages) != 7 {
		r.Fatalf("the fixture has %d messages", len(messages))
	}
	return messages
}

func TestRitasMessagesAreReadAndWrittenAlike(t *testing.T) {
	t.Parallel()
	r, copied := newRig(t), newRig(t)
	messages := ritaMessages(r)
	for _, m := range messages {
		msg := &nats.Msg{Subject: m.Subject, Header: nats.Header{}, Data: m.Data}
		for name, value := range m.Headers {
			msg.Header.Set(name, value)
		}
		r.must(r.js.Conn().PublishMsg(msg))
	}
	calls := r.awaitCalls(r.record(r.create(host.ReactorConfig{Name: "all"}), nil), len(messages))

	first := host.Event{
		ID: "BsmKG2F5i09yqGHo4zJLkI", Entity: "order.1001", Type: "order-placed", Codec: "json",
		Subject: "$ES.orders.order.1001.order-placed", Time: time.Date(2026, 12, 25, 6, 20, 40, 909002227, time.UTC),
		Data: []byte(`{"email":"a@example.com","cents":1950}`), Meta: map[string]string{"source": "web"}, Sequence: 1, Attempt: 1,
		// Payment services hold these keys, so their derivation never changes.
		IdempotencyKey: "84dd15c3477e31f9e6caa29031c87ca6",
	}
	if !reflect.DeepEqual(calls[0].Event, first) {
		t.Errorf("event = %+v\nwant    %+v", calls[0].Event, first)
	}
	for i, want := range messages {
		_, err := copied.store.Append(t.Context(), &calls[i].Event)
		r.must(err)
		got, err := copied.stream().GetMsg(t.Context(), uint64(i+1))
		r.must(err)
		headers := map[string]string{}
		for name := range got.Header {
			headers[name] = got.Header.Get(name)
		}
		notOfTheEvent := func(name, _ string) bool { return strings.HasPrefix(name, "Nats-") && name != "Nats-Msg-Id" }
		maps.DeleteFunc(headers, notOfTheEvent)
		maps.DeleteFunc(want.Headers, notOfTheEvent)
		if got.Subject != want.Subject || !bytes.Equal(got.Data, want.Data) || !maps.Equal(headers, want.Headers) {
			t.Errorf("wrote %s %v %q\nRita: %+v", got.Subject, headers, got.Data, want)
		}
	}
}

func TestMessageWithoutHeaders(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	_, err := r.js.Publish(t.Context(), "$ES.orders.order.7.label.printed", []byte("hello"))
	r.must(err)
	stored, err := r.stream().GetMsg(t.Context(), 1)
	r.must(err)
	calls := r.awaitCalls(r.record(r.create(host.ReactorConfig{Name: "all"}), failUntil(2, errBusy)), 2)
	ev := calls[0]
	if ev.Entity != "order.7" || ev.Type != "label.printed" || !ev.Time.Equal(stored.Time) || string(ev.Data) != "hello" {
		t.Errorf("event = %+v, stored at %v", ev.Event, stored.Time)
	}
	if ev.ID == "" || ev.ID != calls[1].ID {
		t.Errorf("IDs over two attempts: %q, %q", ev.ID, calls[1].ID)
	}
}

func TestUndecodableMessagesAreTermedWithAReason(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	_, err := r.js.Publish(t.Context(), "$ES.orders.short", nil)
	r.must(err)
	_, err = r.js.PublishMsg(t.Context(), &nats.Msg{Subject: "$ES.orders.order.1.placed", Header: nats.Header{"Rita-Time": {"noon"}}})
	r.must(err)
	r.append("order.1", "placed")
	reactor := r.create(host.ReactorConfig{Name: "all"})
	rec := r.record(reactor, nil)
	r.awaitSettled(reactor)
	r.wantHistory(rec, "3#1")
	r.wantLog("msg=term", "seq=1", "names no entity and type")
	r.wantLog("msg=term", "seq=2", "RFC 3339")
}

func TestAppendFillsInAndDeduplicates(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	meta := map[string]string{"TraceID": "größe 1", "empty": "", "a.b_c": "x: y"}
	events := []*host.Event{{Entity: "order.1", Type: "placed", Meta: meta}, {Entity: "order.1", Type: "shipped"}}
	for _, want := range []host.AppendResult{{Stored: 2}, {Duplicates: 2}} {
		if got, err := r.store.Append(t.Context(), events...); err != nil || got != want {
			t.Fatalf("Append = %+v, %v; want %+v", got, err, want)
		}
	}
	if ev := events[1]; ev.ID == "" || ev.Time.IsZero() || ev.Codec != "json" || ev.Sequence != 2 || ev.Subject != "$ES.orders.order.1.shipped" {
		t.Errorf("event = %+v", ev)
	}
	if got := r.awaitCalls(r.record(r.create(host.ReactorConfig{Name: "all"}), nil), 1)[0].Meta; !maps.Equal(got, meta) {
		t.Errorf("meta = %q, want %q", got, meta)
	}
}

func TestOneBadEventMeansNoneIsStored(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for want, change := range map[string]func(*host.Event){
		"exactly one dot":  func(ev *host.Event) { ev.Entity = "order" },
		`holds '*'`:        func(ev *host.Event) { ev.Entity = "order.*" },
		`holds '\n'`:       func(ev *host.Event) { ev.Type = "a\nb" },
		"is empty":         func(ev *host.Event) { ev.Type = "a..b" },
		"type is missing":  func(ev *host.Event) { ev.Type = "" },
		"within 1024":      func(ev *host.Event) { ev.Type = strings.Repeat("a", 5000) },
		`"xml" is unknown`: func(ev *host.Event) { ev.Codec = "xml" },
		"year 10000":       func(ev *host.Event) { ev.Time = time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC) },
		`id "a\r\nb"`:      func(ev *host.Event) { ev.ID = "a\r\nb" },
		"header name":      func(ev *host.Event) { ev.Meta = map[string]string{"a b": "c"} },
		"line break":       func(ev *host.Event) { ev.Meta = map[string]string{"a": "b\r\nRita-Type: c"} },
		"64 KiB":           func(ev *host.Event) { ev.Meta = map[string]string{"a": strings.Repeat("b", 64<<10)} },
		"max_payload":      func(ev *host.Event) { ev.Data = make([]byte, 1<<20) },
		"no tenants":       func(ev *host.Event) { ev.Tenant = "acme" },
	} {
		bad := &host.Event{Entity: "order.1", Type: "placed"}
		change(bad)
		_, err := r.store.Append(t.Context(), &host.Event{Entity: "order.1", Type: "placed"}, bad)
		wantText(t, err, "event 2 of 2", want)
	}
	if n := r.stream().CachedInfo().State.Msgs; n != 0 {
		t.Errorf("%d events were stored", n)
	}
}

func TestAppendReportsWhatTheServerRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	cfg := r.stream().CachedInfo().Config
	cfg.MaxMsgs, cfg.Discard = 1, jetstream.DiscardNew
	_, err := r.js.UpdateStream(t.Context(), cfg)
	r.must(err)
	first, second := &host.Event{Entity: "a.1", Type: "x"}, &host.Event{Entity: "a.1", Type: "y"}
	result, err := r.store.Append(t.Context(), first, second)
	wantText(t, err, "maximum messages")
	if result.Stored != 1 || first.Sequence != 1 || second.Sequence != 0 {
		t.Errorf("result %+v, sequences %d and %d", result, first.Sequence, second.Sequence)
	}
}

func TestAppendWaitsForAStreamThatDoesNotAnswerYet(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	cfg := r.stream().CachedInfo().Config
	r.must(r.js.DeleteStream(t.Context(), stream))
	sent, appended := r.js.Conn().Stats().OutMsgs, make(chan error, 1)
	go func() {
		_, err := r.store.Append(t.Context(), &host.Event{Entity: "order.1", Type: "placed"})
		appended <- err
	}()
	r.eventually("it has tried again", func() bool { return r.js.Conn().Stats().OutMsgs >= sent+2 })
	_, err := r.js.CreateStream(t.Context(), cfg)
	r.must(err)
	r.must(natstest.Receive(t, appended))
}
