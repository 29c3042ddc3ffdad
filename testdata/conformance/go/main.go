// The conformance guest in Go. Each language has one with the same behaviour, which
// cases.jsonl specifies.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/rita-host/rita-host/sdk"
	"github.com/rita-host/rita-host/sdk/sdkjson"
)

func init() {
	for eventType, handler := range map[string]sdk.Handler{
		"ack":  func(context.Context, *sdk.Event) error { return nil },
		"nak":  func(context.Context, *sdk.Event) error { return errors.New("try again") },
		"term": func(context.Context, *sdk.Event) error { return fmt.Errorf("%w: bad order", sdk.ErrUnprocessable) },
		"later": func(context.Context, *sdk.Event) error {
			return sdk.RetryAfter(errors.New("busy"), 1500*time.Millisecond)
		},
		"panic": func(context.Context, *sdk.Event) error { panic("boom") },

		"fields": fields, "logs": logs, "order": order,
	} {
		sdk.HandleType(eventType, handler)
	}
	for eventType, effect := range map[string]func(context.Context, *sdk.Event, *task) error{
		"config": config, "secret": secret, "fetch": fetch, "state": state, "emit": emit,
		"timer": alone.timer, "history": alone.history, "publish": alone.publish, "call": call,
	} {
		sdk.HandleType(eventType, func(ctx context.Context, ev *sdk.Event) error {
			var t task
			if err := t.read(ev); err != nil {
				return err
			}
			return effect(ctx, ev, &t)
		})
	}
	sdk.Handle(func(ctx context.Context, ev *sdk.Event) error {
		sdk.LogInfo(ctx, "fallback", sdk.String("type", ev.Type))
		return nil
	})
	sdk.HandleBatch(batch)
}

func main() {}

// batch does for each event what its type says. batch.jsonl specifies it.
func batch(ctx context.Context, b *sdk.Batch) (result error) {
	sdk.LogInfo(ctx, "batch", sdk.Int("events", len(b.Events)))
	for i, ev := range b.Events {
		switch ev.Type {
		case "nak":
			b.Fail(i, errors.New("try again"))
		case "term":
			b.Fail(i, fmt.Errorf("%w: bad order", sdk.ErrUnprocessable))
		case "later":
			b.Fail(i, sdk.RetryAfter(errors.New("busy"), 1500*time.Millisecond))
		case "twice":
			b.Fail(i, fmt.Errorf("%w: bad order", sdk.ErrUnprocessable))
			b.Fail(i, errors.New("try again"))
		case "panic":
			panic("boom")
		case "return-later":
			result = sdk.RetryAfter(errors.New("all busy"), 2*time.Second)
		case "return-term":
			result = fmt.Errorf("%w: all bad", sdk.ErrUnprocessable)
		case "fields":
			// Its emit names no cause, so it fails.
			b.Fail(i, failed(ctx, fields(ctx, ev)))
		case "emit", "emit-nak":
			b.Fail(i, b.Emit(ctx, i, &sdk.Event{Entity: ev.Entity, Type: "seen", Data: ev.Data}))
			if ev.Type == "emit-nak" {
				b.Fail(i, errors.New("changed its mind"))
			}
		case "timer", "history", "publish", "call", "timer-alone", "history-alone", "publish-alone":
			b.Fail(i, inBatch(ctx, b, i))
		}
	}
	return result
}

func flag(key string, set bool) sdk.Attr { return sdk.String(key, strconv.FormatBool(set)) }

// fields logs the event, and emits its codec, data and metadata again.
func fields(ctx context.Context, ev *sdk.Event) error {
	sdk.LogInfo(ctx, "fields",
		sdk.String("id", ev.ID), sdk.String("entity", ev.Entity), sdk.String("type", ev.Type), sdk.String("tenant", ev.Tenant),
		sdk.String("subject", ev.Subject), sdk.String("codec", ev.Codec), sdk.String("key", ev.IdempotencyKey),
		sdk.Int("seconds", ev.Time.Unix()), sdk.Int("nanos", ev.Time.Nanosecond()), sdk.Int("sequence", ev.Sequence), sdk.Int("attempt", ev.Attempt),
		flag("redelivered", ev.Redelivered), flag("redriven", ev.Redriven), flag("replayed", ev.Replayed), flag("timer", ev.Timer),
		sdk.String("source", ev.Meta["source"]), sdk.Int("bytes", len(ev.Data)))
	return sdk.Emit(ctx, &sdk.Event{Entity: ev.Entity, Type: "seen", Codec: ev.Codec, Data: ev.Data, Meta: ev.Meta})
}

func logs(ctx context.Context, _ *sdk.Event) error {
	sdk.LogDebug(ctx, "quiet")
	sdk.LogInfo(ctx, "grüße", sdk.String("to", "Zoë"))
	sdk.LogWarn(ctx, "low", sdk.Int("stock", -3))
	sdk.LogError(ctx, "empty", sdk.String("note", ""))
	return nil
}

// order reads every kind of JSON value, and writes the email as JSON again.
func order(ctx context.Context, ev *sdk.Event) error {
	var email, extra string
	var gift, noNote bool
	var kilos float64
	var id, cents int64
	err := sdkjson.Read(ev, func(r *sdkjson.Reader) {
		for key := range r.Object() {
			switch key {
			case "id":
				id = r.Int()
			case "email":
				email = r.Text()
			case "gift":
				gift = r.Bool()
			case "kilos":
				kilos = r.Float()
			case "note":
				noNote = r.IsNull()
			case "extra":
				extra = r.Raw()
			case "cents":
				for range r.Array() {
					cents += r.Int()
				}
			}
		}
	})
	if err != nil {
		return err
	}
	sdk.LogInfo(ctx, "order", sdk.Int("id", id), sdk.Int("cents", cents), sdk.Int("grams", int64(kilos*1000)),
		flag("gift", gift), flag("no_note", noNote), sdk.String("extra", extra))
	quoted, err := json.Marshal(email)
	if err != nil {
		return err
	}
	return sdk.Emit(ctx, &sdk.Event{Entity: ev.Entity, Type: "seen", Data: quoted})
}

// task is the data of an event that asks for a side effect.
type task struct {
	op, key, value, entity string
	// then is "nak" or "term" to fail after a timer's change or a publish.
	then string
	// times repeats the value, if it is above 0.
	times, ttl, timeout, after, stop int64
	noRedirect, discardBody          bool
}

func (t *task) read(ev *sdk.Event) error {
	err := sdkjson.Read(ev, func(r *sdkjson.Reader) {
		for key := range r.Object() {
			switch key {
			case "op":
				t.op = r.Text()
			case "key":
				t.key = r.Text()
			case "value":
				t.value = r.Text()
			case "entity":
				t.entity = r.Text()
			case "then":
				t.then = r.Text()
			case "after_s":
				t.after = r.Int()
			case "stop":
				t.stop = r.Int()
			case "times":
				t.times = r.Int()
			case "ttl_ms":
				t.ttl = r.Int()
			case "timeout_ms":
				t.timeout = r.Int()
			case "no_redirect":
				t.noRedirect = r.Bool()
			case "discard_body":
				t.discardBody = r.Bool()
			}
		}
	})
	t.value = strings.Repeat(t.value, int(max(t.times, 1)))
	return err
}

// failed logs the kind of a call's error, and passes the error on.
func failed(ctx context.Context, err error) error {
	for kind, sentinel := range map[string]error{
		"invalid": sdk.ErrInvalid, "limit": sdk.ErrLimit, "denied": sdk.ErrDenied,
		"not_found": sdk.ErrNotFound, "conflict": sdk.ErrConflict, "unavailable": sdk.ErrUnavailable, "no_responders": sdk.ErrNoResponders,
	} {
		if errors.Is(err, sentinel) {
			sdk.LogWarn(ctx, "failed", sdk.String("kind", kind))
		}
	}
	return err
}

func config(ctx context.Context, ev *sdk.Event, t *task) error {
	value, err := sdk.Config(ctx, t.key)
	if err == nil {
		// The event must be intact after a call has replaced the host's buffer.
		sdk.LogInfo(ctx, "config", sdk.String("value", value), sdk.String("entity", ev.Entity))
	}
	return failed(ctx, err)
}

func secret(ctx context.Context, _ *sdk.Event, t *task) error {
	value, err := sdk.Secret(ctx, t.key)
	if err == nil {
		sdk.LogInfo(ctx, "secret", sdk.String("value", value), sdk.Int("bytes", len(value)))
	}
	return failed(ctx, err)
}

// fetch sends the value to the URL in key, with the method in op.
func fetch(ctx context.Context, _ *sdk.Event, t *task) error {
	resp, err := sdk.Fetch(ctx, &sdk.Request{
		Method: t.op, URL: t.key, Header: sdk.Header{"X-Tag": {"a", "b"}}, Body: []byte(t.value),
		NoRedirect: t.noRedirect, DiscardBody: t.discardBody, Timeout: time.Duration(t.timeout) * time.Millisecond,
	})
	if err != nil {
		return failed(ctx, err)
	}
	sdk.LogInfo(ctx, "response", sdk.Int("status", resp.Status), sdk.String("first", resp.Header.Get("x-reply")),
		sdk.String("all", strings.Join(resp.Header.Values("X-REPLY"), "|")), sdk.String("body", string(resp.Body)))
	return resp.Err()
}

// state's ops "swap" and "stale" write at the revision that they read, and at the next.
func state(ctx context.Context, _ *sdk.Event, t *task) (err error) {
	value, ttl := []byte(t.value), time.Duration(t.ttl)*time.Millisecond
	var before, after uint64
	switch t.op {
	case "get":
		value, after, err = sdk.StateGet(ctx, t.key)
	case "put":
		after, err = sdk.StatePut(ctx, t.key, value, ttl)
	case "create":
		after, err = sdk.StateCreate(ctx, t.key, value, ttl)
	case "delete":
		err = sdk.StateDelete(ctx, t.key)
	case "swap", "stale":
		if _, before, err = sdk.StateGet(ctx, t.key); err != nil {
			break
		}
		if t.op == "stale" {
			before++
		}
		after, err = sdk.StateCompareAndSet(ctx, t.key, before, value, ttl)
	}
	if err == nil {
		sdk.LogInfo(ctx, "state", sdk.String("value", string(value)), flag("newer", after > before))
	}
	return failed(ctx, err)
}

// emit emits two events of the type in key, and then fails if op is "fail".
func emit(ctx context.Context, ev *sdk.Event, t *task) error {
	for _, data := range []string{"1", "2"} {
		if err := sdk.Emit(ctx, &sdk.Event{Entity: ev.Entity, Type: t.key, Data: []byte(data)}); err != nil {
			return failed(ctx, err)
		}
	}
	if t.op == "fail" {
		return errors.New("changed its mind")
	}
	return nil
}

// caused holds the functions that need a cause, which in a batch is one of its events.
type caused struct {
	set    func(context.Context, string, time.Time, *sdk.Event) error
	cancel func(context.Context, string) error
	read   func(context.Context, string) iter.Seq2[*sdk.Event, error]
	send   func(context.Context, *sdk.Message) error
}

var alone = caused{sdk.SetTimer, sdk.CancelTimer, sdk.History, sdk.Publish}

// inBatch runs the route of event i with the batch's functions. A type that ends in "-alone"
// uses those for single events, which fail.
func inBatch(ctx context.Context, b *sdk.Batch, i int) error {
	ev := b.Events[i]
	var t task
	if err := t.read(ev); err != nil {
		return err
	}
	with := caused{
		func(ctx context.Context, key string, at time.Time, due *sdk.Event) error {
			return b.SetTimer(ctx, i, key, at, due)
		},
		func(ctx context.Context, key string) error { return b.CancelTimer(ctx, i, key) },
		func(ctx context.Context, entity string) iter.Seq2[*sdk.Event, error] {
			return b.History(ctx, i, entity)
		},
		func(ctx context.Context, msg *sdk.Message) error { return b.Publish(ctx, i, msg) },
	}
	route, isAlone := strings.CutSuffix(ev.Type, "-alone")
	if isAlone {
		with = alone
	}
	return map[string]func(context.Context, *sdk.Event, *task) error{
		"timer": with.timer, "history": with.history, "publish": with.publish, "call": call,
	}[route](ctx, ev, &t)
}

// finish returns the error of a call, or else the failure that then asks for.
func (t *task) finish(ctx context.Context, err error) error {
	switch {
	case err != nil:
		return failed(ctx, err)
	case t.then == "nak":
		return errors.New("changed its mind")
	case t.then == "term":
		return fmt.Errorf("%w: changed its mind", sdk.ErrUnprocessable)
	}
	return nil
}

// timer cancels the timer of key if op is "cancel". Otherwise it sets it to after_s from the
// event's time, with entity, with the type in value, and with this event's codec, data and metadata.
func (c caused) timer(ctx context.Context, ev *sdk.Event, t *task) error {
	if t.op == "cancel" {
		return t.finish(ctx, c.cancel(ctx, t.key))
	}
	due := &sdk.Event{Entity: t.entity, Type: t.value, Codec: ev.Codec, Data: ev.Data, Meta: ev.Meta}
	return t.finish(ctx, c.set(ctx, t.key, ev.Time.Add(time.Duration(t.after)*time.Second), due))
}

// history reads the events of entity, or only the first stop of them. It logs the first three,
// and then a summary.
func (c caused) history(ctx context.Context, ev *sdk.Event, t *task) error {
	var count int64
	var last string
	for past, err := range c.read(ctx, t.entity) {
		if err != nil {
			return failed(ctx, err)
		}
		if count++; count <= 3 {
			sdk.LogInfo(ctx, "past", sdk.String("id", past.ID), sdk.String("entity", past.Entity), sdk.String("type", past.Type),
				sdk.String("tenant", past.Tenant), sdk.Int("seconds", past.Time.Unix()), sdk.Int("sequence", past.Sequence), sdk.Int("attempt", past.Attempt),
				sdk.String("key", past.IdempotencyKey), sdk.String("source", past.Meta["source"]), sdk.String("data", string(past.Data)))
		}
		if last = past.ID; count == t.stop {
			break
		}
	}
	sdk.LogInfo(ctx, "history", sdk.Int("count", count), sdk.String("last", last), sdk.String("current", ev.ID))
	return nil
}

// message has the subject in key and the data in value. op names one more header, if it is set.
func (t *task) message() *sdk.Message {
	msg := &sdk.Message{Subject: t.key, Header: sdk.Header{"X-Tag": {"a", "b"}}, Data: []byte(t.value)}
	if t.op != "" {
		msg.Header.Add(t.op, "1")
	}
	return msg
}

func (c caused) publish(ctx context.Context, _ *sdk.Event, t *task) error {
	return t.finish(ctx, c.send(ctx, t.message()))
}

// call logs the reply, and a service's error after it.
func call(ctx context.Context, _ *sdk.Event, t *task) error {
	callCtx := ctx
	if t.timeout > 0 {
		var cancel context.CancelFunc
		callCtx, cancel = context.WithTimeout(ctx, time.Duration(t.timeout)*time.Millisecond)
		defer cancel()
	}
	reply, err := sdk.Call(callCtx, t.message())
	if reply != nil {
		sdk.LogInfo(ctx, "reply", sdk.String("first", reply.Header.Get("X-Reply")),
			sdk.String("all", strings.Join(reply.Header.Values("X-Reply"), "|")), sdk.String("data", string(reply.Data)))
	}
	if failure, ok := errors.AsType[*sdk.ServiceError](err); ok {
		sdk.LogWarn(ctx, "service error", sdk.String("code", failure.Code), sdk.String("description", failure.Description))
	}
	return failed(ctx, err)
}
