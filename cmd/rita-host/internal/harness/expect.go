package harness

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/inmem"
)

// anyFault is the expected fault that "fault": true stands for.
const anyFault = "any"

var faults = []string{
	string(abi.FaultPanic), string(abi.FaultTrap), string(abi.FaultTimeout), string(abi.FaultMemory),
	string(abi.FaultStack), string(abi.FaultExit), string(abi.FaultStatus),
}

// expectation is a case's "expect". Nil fields are not checked.
type expectation struct {
	status, reason, fault string
	delay                 *time.Duration
	emits                 []wantedEmit
	requests              []wantedRequest
	timers                []wantedTimer
	fired                 []wantedFiring
	publishes, calls      []wantedMessage
	logs                  []wantedLog
	state                 map[string]*string
}

func (e *expectation) read(object json.RawMessage) error {
	known := e.effectFields()
	maps.Copy(known, e.statusFields())
	return known.read(object)
}

// statusFields returns the keys that describe how one delivery ends.
func (e *expectation) statusFields() fields {
	return fields{
		"status": choiceInto(&e.status, abi.Ack.String(), abi.Nak.String(), abi.Term.String()),
		"reason": textInto(&e.reason),
		"delay":  optional(&e.delay, durationInto),
		"fault":  e.readFault,
	}
}

// effectFields returns the keys that describe what all deliveries of a case do together.
func (e *expectation) effectFields() fields {
	return fields{
		"timers":    listOf(&e.timers, (*wantedTimer).read),
		"fired":     listOf(&e.fired, (*wantedFiring).read),
		"publishes": listOf(&e.publishes, (*wantedMessage).read),
		"calls":     listOf(&e.calls, (*wantedMessage).read),
		"emits":     listOf(&e.emits, (*wantedEmit).read),
		"requests":  listOf(&e.requests, (*wantedRequest).read),
		"logs":      listOf(&e.logs, (*wantedLog).read),
		"state":     mapOf(&e.state, stateValueInto),
	}
}

func (e *expectation) readFault(value json.RawMessage) error {
	switch string(value) {
	case "true":
		e.fault = anyFault
	case "false":
	default:
		if err := choiceInto(&e.fault, faults...)(value); err != nil {
			return fmt.Errorf("%w, or true for any", err)
		}
	}
	return nil
}

// observed is everything that the deliveries of one case did.
type observed struct {
	timers           []inmem.TimerChange
	fired            []firing
	publishes, calls []abi.Message
	emits            []abi.Event
	requests         []inmem.Request
	logs             []inmem.Log
	state            map[string]string
}

func (e *expectation) check(d *differences, got observed) {
	e.checkFired(d, got.fired)
	if e.emits != nil {
		checkList(d, "emits", got.emits, e.emits, func(ev abi.Event) string { return ev.Entity + " " + ev.Type })
	}
	if e.requests != nil {
		checkList(d, "requests", got.requests, e.requests, func(r inmem.Request) string { return r.Method + " " + r.URL })
	}
	if e.timers != nil {
		checkList(d, "timers", got.timers, e.timers, func(t inmem.TimerChange) string { return verbOf(t) + " " + t.Key })
	}
	if e.publishes != nil {
		checkList(d, "publishes", got.publishes, e.publishes, func(m abi.Message) string { return m.Subject })
	}
	if e.calls != nil {
		checkList(d, "calls", got.calls, e.calls, func(m abi.Message) string { return m.Subject })
	}
	e.checkLogs(d, got.logs)
	d.subset("state", got.state, e.state)
}

func (e *expectation) wantedStatus() string {
	if e.fault != "" {
		return cmp.Or(e.status, abi.Nak.String())
	}
	return cmp.Or(e.status, abi.Ack.String())
}

// checkStatus checks the result of a delivery.
func (e *expectation) checkStatus(d *differences, prefix string, result error) {
	if got, want := abi.StatusOf(result).String(), e.wantedStatus(); got != want {
		d.add(prefix+"status", got, want)
	}
	failure := failureOf(result)
	if fault := string(failure.Fault); fault != e.fault && (fault == "" || e.fault != anyFault) {
		d.add(prefix+"fault", cmp.Or(fault, "none"), cmp.Or(e.fault, "none"))
	}
	e.checkExplanation(d, prefix, failure)
}

func (e *expectation) checkExplanation(d *differences, prefix string, got abi.Failure) {
	if !strings.Contains(got.Reason, e.reason) {
		d.add(prefix+"reason", d.quote(got.Reason), "one that contains "+d.quote(e.reason))
	}
	if e.delay != nil && got.Delay != *e.delay {
		d.add(prefix+"delay", got.Delay.String(), e.delay.String())
	}
}

// failureOf returns the details of a delivery's error, which are empty for an Ack.
func failureOf(err error) abi.Failure {
	if failure, ok := errors.AsType[*abi.Failure](err); ok {
		return *failure
	}
	return abi.Failure{}
}

func checkList[G any, W interface{ check(*differences, string, G) }](d *differences, path string, got []G, want []W, describe func(G) string) {
	if len(got) != len(want) {
		summary := fmt.Sprint(len(got))
		if len(got) > 0 {
			var items []string
			for _, item := range got {
				items = append(items, describe(item))
			}
			summary += " (" + d.show(strings.Join(items, ", ")) + ")"
		}
		d.add(path, summary, fmt.Sprint(len(want)))
	}
	for i := range min(len(got), len(want)) {
		want[i].check(d, fmt.Sprintf("%s[%d]", path, i), got[i])
	}
}

type wantedEmit struct {
	id, entity, eventType, tenant, codec *string
	meta                                 map[string]*string
	data                                 payload
}

func (w *wantedEmit) read(object json.RawMessage) error { return w.fields().read(object) }

func (w *wantedEmit) fields() fields {
	return fields{
		"id": optional(&w.id, textInto), "entity": optional(&w.entity, textInto), "type": optional(&w.eventType, textInto),
		"tenant": optional(&w.tenant, textInto), "codec": optional(&w.codec, textInto), "meta": mapOf(&w.meta, textOrNull),
		"data": w.data.asJSON("data"), "data_base64": w.data.asBase64("data_base64"),
	}
}

func (w wantedEmit) check(d *differences, path string, got abi.Event) {
	d.text(path+".id", got.ID, w.id)
	d.text(path+".entity", got.Entity, w.entity)
	d.text(path+".type", got.Type, w.eventType)
	d.text(path+".tenant", got.Tenant, w.tenant)
	d.text(path+".codec", got.Codec, w.codec)
	d.subset(path+".meta", got.Meta, w.meta)
	d.payload(path, got.Data, w.data)
}

type wantedRequest struct {
	method, url *string
	headers     http.Header
	body        payload
}

func (w *wantedRequest) read(object json.RawMessage) error {
	return fields{
		"method": optional(&w.method, textInto), "url": optional(&w.url, textInto), "headers": headersInto(&w.headers),
		"body": w.body.asText("body", "json"), "json": w.body.asJSON("json"), "body_base64": w.body.asBase64("body_base64"),
	}.read(object)
}

func (w wantedRequest) check(d *differences, path string, got inmem.Request) {
	d.text(path+".method", got.Method, w.method)
	d.text(path+".url", got.URL, w.url)
	for _, name := range slices.Sorted(maps.Keys(w.headers)) {
		if values := got.Header.Values(name); !slices.Equal(values, w.headers[name]) {
			d.add(member(path+".headers", name), d.quoteAll(values), d.quoteAll(w.headers[name]))
		}
	}
	d.payload(path, got.Body, w.body)
}

// wantedLog is either a substring of a line, or some of its fields.
type wantedLog struct {
	raw         json.RawMessage
	part, level string
	message     *string
	attrs       map[string]*string
}

func (w *wantedLog) read(value json.RawMessage) error {
	w.raw = value
	if isText(value) {
		return textInto(&w.part)(value)
	}
	if value[0] != '{' {
		return errors.New(`must be a part of a line in quotes, or an object such as {"message": "sent"}`)
	}
	return fields{
		"message": optional(&w.message, textInto),
		"level":   choiceInto(&w.level, "debug", "info", "warn", "error"),
		"attrs":   mapOf(&w.attrs, textOrNull),
	}.read(value)
}

func (w wantedLog) compare(d *differences, path string, got inmem.Log) {
	if line := logText(got); !strings.Contains(line, w.part) {
		d.add(path, d.quote(line), "one that contains "+d.quote(w.part))
	}
	d.text(path+".message", got.Message, w.message)
	if w.level != "" {
		d.text(path+".level", strings.ToLower(got.Level.String()), &w.level)
	}
	d.subset(path+".attrs", got.Attrs, w.attrs)
}

// checkLogs matches the wanted lines in order. It stops at the first that is missing, as
// the later ones are matched relative to it.
func (e *expectation) checkLogs(d *differences, lines []inmem.Log) {
	for i, want := range e.logs {
		path := fmt.Sprintf("logs[%d]", i)
		at := slices.IndexFunc(lines, func(line inmem.Log) bool {
			trial := differences{secrets: d.secrets}
			want.compare(&trial, path, line)
			return len(trial.found) == 0
		})
		if at >= 0 {
			lines = lines[at+1:]
			continue
		}
		sameMessage := func(line inmem.Log) bool { return want.message != nil && line.Message == *want.message }
		if near := slices.IndexFunc(lines, sameMessage); near >= 0 {
			want.compare(d, path, lines[near])
		} else if i > 0 {
			d.add(path, fmt.Sprintf("no such line after logs[%d]", i-1), d.showJSON(want.raw))
		} else {
			d.add(path, "no such line", d.showJSON(want.raw))
		}
		return
	}
}

// logText returns a line's message, followed by its attributes as key=value, sorted by key.
func logText(line inmem.Log) string {
	parts := []string{line.Message}
	for _, key := range slices.Sorted(maps.Keys(line.Attrs)) {
		parts = append(parts, key+"="+line.Attrs[key])
	}
	return strings.Join(parts, " ")
}
