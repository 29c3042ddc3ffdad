package host_test

import (
	"context"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nats.go/micro"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host"
	"github.com/rita-host/rita-host/internal/natstest"
)

func TestPublishStoresOnceOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	mail, err := r.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "MAIL", Subjects: []string{"mail.>"}})
	r.must(err)
	first := &abi.Message{Subject: "mail.send", Header: map[string][]string{"Nats-Msg-Id": {"1"}, "To": {"a", "b"}}, Data: []byte("hi")}
	r.must(r.store.Publish(t.Context(), first, first, &abi.Message{Subject: "mail.other"}))
	stored, err := mail.GetMsg(t.Context(), 1)
	r.must(err)
	if info, _ := mail.Info(t.Context()); info.State.Msgs != 2 || string(stored.Data) != "hi" || len(stored.Header["To"]) != 2 {
		t.Errorf("stored %d messages, first %+v", info.State.Msgs, stored)
	}
	wantText(t, r.store.Publish(t.Context(), &abi.Message{Subject: "sms.send"}), "sms.send", "no stream")
}

func TestCall(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	_, err := micro.AddService(r.js.Conn(), micro.Config{Name: "prices", Version: "1.0.0", Endpoint: &micro.EndpointConfig{
		Subject: "prices.*",
		Handler: micro.HandlerFunc(func(req micro.Request) {
			if req.Subject() == "prices.hat" {
				_ = req.Error("404", "no such "+req.Headers().Get("Kind"), req.Data())
			}
		}),
	}})
	r.must(err)
	reply, err := r.store.Call(t.Context(), &abi.Message{Subject: "prices.hat", Header: map[string][]string{"Kind": {"item"}}, Data: []byte("x")})
	r.must(err)
	if header := nats.Header(reply.Header); reply.Subject != "prices.hat" || string(reply.Data) != "x" ||
		header.Get("Nats-Service-Error-Code") != "404" || header.Get("Nats-Service-Error") != "no such item" {
		t.Errorf("got %+v", reply)
	}
	_, err = r.store.Call(t.Context(), &abi.Message{Subject: "stock.hat"})
	r.wantErr(err, abi.CodeNoResponders)
	ctx, cancel := context.WithTimeout(t.Context(), 10*ms)
	defer cancel()
	_, err = r.store.Call(ctx, &abi.Message{Subject: "prices.silent"})
	r.wantErr(err, context.DeadlineExceeded)
}

func TestNoMessageReachesTheSubjectsOfNATSOrTheHost(t *testing.T) {
	t.Parallel()
	srv := natstest.RunConfig(t, `mappings { "JS.shop.API.>": "$JS.API.>" }`)
	conn, err := host.Connect(srv.URL(), nats.CustomInboxPrefix("replies.host"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	r := &rig{T: t}
	r.js, err = jetstream.NewWithAPIPrefix(conn, "JS.shop.API")
	r.must(err)
	r.store, err = host.OpenStore(t.Context(), r.js, host.StoreConfig{Name: "orders"})
	r.must(err)
	for _, subject := range []string{
		"$JS.API.INFO", "$JS.ACK.a.b", "$SYS.REQ.SERVER.PING", "$KV.b.k", "$O.b.C.x", "$ES.orders.order.1.paid", "$RITA_HOST.deploy.ask",
		"_INBOX.x", "_INBOX_host.x", "_R_.x", "JS.shop.API.INFO", "JS.shop.API.$KV.b.k", "replies.host.x",
	} {
		r.wantErr(r.store.Publish(t.Context(), &abi.Message{Subject: subject}), abi.CodeDenied)
		_, err := r.store.Call(t.Context(), &abi.Message{Subject: subject})
		r.wantErr(err, abi.CodeDenied)
	}
}
