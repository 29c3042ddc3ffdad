package harness

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/events"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
	"github.com/rita-host/rita-host/internal/inmem"
)

// maxCaseText is the most that an event file may have for one case.
const maxCaseText = 16 << 20

// writtenCase is a case in the form that [ReadCases] reads.
type writtenCase struct {
	Name  string `json:"name"`
	Clock string `json:"clock"`
	*writtenEvent
	Batch   []writtenEntry           `json:"batch,omitempty"`
	State   map[string]*writtenValue `json:"state,omitempty"`
	History []*writtenEvent          `json:"history,omitempty"`
	HTTP    []json.RawMessage        `json:"http,omitempty"`
	Calls   []json.RawMessage        `json:"calls,omitempty"`
	Expect  writtenExpectation       `json:"expect"`
}

type writtenEvent struct {
	events.Object
	Subject        string `json:"subject,omitempty"`
	Sequence       uint64 `json:"sequence,omitempty"`
	IdempotencyKey string `json:"idempotency_key,omitempty"`
	Attempt        int    `json:"attempt,omitempty"`
	Redelivered    bool   `json:"redelivered,omitempty"`
	Redriven       bool   `json:"redriven,omitempty"`
	Replayed       bool   `json:"replayed,omitempty"`
	Timer          bool   `json:"timer,omitempty"`
}

type writtenEntry struct {
	*writtenEvent
	Expect writtenStatus `json:"expect"`
}

type writtenStatus struct {
	Status string    `json:"status"`
	Fault  abi.Fault `json:"fault,omitempty"`
	Delay  string    `json:"delay,omitempty"`
}

type writtenExpectation struct {
	writtenStatus
	Requests  []writtenEffect          `json:"requests"`
	Calls     []writtenEffect          `json:"calls"`
	Emits     []writtenEffect          `json:"emits"`
	Publishes []writtenEffect          `json:"publishes"`
	Timers    []writtenEffect          `json:"timers"`
	State     map[string]*writtenValue `json:"state,omitempty"`
}

// writtenEffect has the keys of every list of an expectation.
type writtenEffect struct {
	Method     string              `json:"method,omitempty"`
	URL        string              `json:"url,omitempty"`
	Subject    string              `json:"subject,omitempty"`
	Key        string              `json:"key,omitempty"`
	Cancelled  bool                `json:"cancelled,omitempty"`
	Time       string              `json:"time,omitempty"`
	Entity     string              `json:"entity,omitempty"`
	Type       string              `json:"type,omitempty"`
	Codec      string              `json:"codec,omitempty"`
	Meta       map[string]*string  `json:"meta,omitempty"`
	Headers    map[string][]string `json:"headers,omitempty"`
	JSON       json.RawMessage     `json:"json,omitempty"`
	Body       *string             `json:"body,omitempty"`
	BodyBase64 []byte              `json:"body_base64,omitempty"`
	Data       json.RawMessage     `json:"data,omitempty"`
	DataBase64 *string             `json:"data_base64,omitempty"`
}

// writtenValue is a value of state.
type writtenValue string

func (v writtenValue) MarshalJSON() ([]byte, error) {
	if utf8.ValidString(string(v)) {
		return marshal(string(v))
	}
	return marshal(map[string][]byte{"base64": []byte(v)})
}

// marshal returns compact JSON, in which raw messages keep their bytes.
func marshal[T any](value T) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return text.EscapeJSON(bytes.TrimSpace(out.Bytes())), err
}

// writeCase writes a case that expects what the active module does. now is the new module's call.
// A case that would put the file over a limit of the test command is left out.
func (t *Trial) writeCase(ctx context.Context, batch []*abi.Event, now *record) error {
	if t.cfg.Cases == nil {
		return nil
	}
	// The case will run on a new instance, whose random generators start anew.
	t.active.source.Restart()
	was := t.active.call(ctx, batch, t.report.Calls)
	c := writtenCase{Name: describeCall(batch), Clock: formatTime(clockOf(batch)), Expect: expectationOf(was, now)}
	if t.cfg.Reactor.IsBatched() {
		for i, ev := range batch {
			status := writtenStatusOf(was.outcomes[i].Err)
			status.Status, status.Fault = statusOf(was.outcomes[i]), ""
			c.Batch = append(c.Batch, writtenEntry{writtenEventOf(ev), status})
		}
	} else {
		c.writtenEvent = writtenEventOf(batch[0])
	}
	for _, sequence := range slices.Sorted(maps.Keys(t.server.past)) {
		c.History = append(c.History, writtenEventOf(t.server.past[sequence]))
	}
	c.HTTP = mapped(was.requests, func(r inmem.Request) json.RawMessage { return t.cfg.Rules.forRequest(r).inCase })
	c.Calls = mapped(was.calls, func(m abi.Message) json.RawMessage { return t.cfg.Rules.forCall(m.Subject).inCase })
	c.State, c.Expect.State = t.stateOfCase(was, now)
	if err := t.server.failure(); err != nil {
		return err
	}
	line, err := marshal(c)
	if err == nil && max(len(line), t.server.pastSize) < maxCaseText && t.casesSize+len(line) <= maxCasesText {
		_, err = t.cfg.Cases.Write(append(line, '\n'))
		t.casesSize, t.report.Cases = t.casesSize+len(line), t.report.Cases+1
	}
	if err != nil {
		return fmt.Errorf("cannot write a case: %w", err)
	}
	return nil
}

// stateOfCase returns the active module's values, before and after its call, of the keys that
// either module used.
func (t *Trial) stateOfCase(was, now *record) (before, after map[string]*writtenValue) {
	written := func(v stateValue) *writtenValue {
		if !v.exists() {
			return nil
		}
		return new(writtenValue(v.data))
	}
	before, after = map[string]*writtenValue{}, map[string]*writtenValue{}
	for _, key := range slices.Concat(
		slices.Collect(maps.Keys(t.active.state.read)), slices.Collect(maps.Keys(t.changed.state.read)),
		slices.Collect(maps.Keys(was.writes)), slices.Collect(maps.Keys(now.writes)),
	) {
		value, _ := t.active.state.before(key) // The caller checks the server's failure.
		before[key.key], after[key.key] = written(value), written(value)
		if value, ok := was.writes[key]; ok {
			after[key.key] = written(value)
		}
	}
	return before, after
}

func writtenEventOf(ev *abi.Event) *writtenEvent {
	return &writtenEvent{events.ObjectOf(ev), ev.Subject, ev.Sequence, ev.IdempotencyKey, ev.Attempt, ev.Redelivered, ev.Redriven, ev.Replayed, ev.Timer}
}

func writtenStatusOf(result error) writtenStatus {
	status := writtenStatus{Status: abi.StatusOf(result).String(), Fault: failureOf(result).Fault}
	if abi.StatusOf(result) == abi.Nak {
		status.Delay = failureOf(result).Delay.String()
	}
	return status
}

func expectationOf(was, now *record) writtenExpectation {
	return writtenExpectation{
		writtenStatus: writtenStatusOf(was.result),
		Requests:      writtenList(was.requests, now.requests, writtenRequest),
		Calls:         writtenList(was.calls, now.calls, writtenMessage),
		Emits:         writtenList(was.emits, now.emits, writtenEmit),
		Publishes:     writtenList(was.publishes, now.publishes, writtenMessage),
		Timers:        writtenList(was.timers, now.timers, writtenTimer),
	}
}

// writtenList expects the items of was. A case checks only the headers and metadata that it
// lists, so those that only now has are listed as absent.
func writtenList[T any](was, now []T, convert func(T) writtenEffect) []writtenEffect {
	list := mapped(was, convert)
	for i := range min(len(was), len(now)) {
		other := convert(now[i])
		for name := range other.Headers {
			if list[i].Headers[name] == nil {
				list[i].Headers[name] = []string{}
			}
		}
		for key := range other.Meta {
			if list[i].Meta != nil && list[i].Meta[key] == nil {
				list[i].Meta[key] = nil
			}
		}
	}
	return list
}

func copyOf(header map[string][]string) map[string][]string {
	copied := map[string][]string{}
	maps.Copy(copied, header)
	return copied
}

func writtenRequest(r inmem.Request) writtenEffect {
	w := writtenEffect{Method: r.Method, URL: r.URL, Headers: copyOf(r.Header)}
	switch {
	case isJSON(r.Body):
		w.JSON = r.Body
	case utf8.Valid(r.Body):
		w.Body = new(string(r.Body))
	default:
		w.BodyBase64 = r.Body
	}
	return w
}

func (w writtenEffect) withData(data []byte) writtenEffect {
	if isJSON(data) {
		w.Data = data
	} else {
		w.DataBase64 = new(base64.StdEncoding.EncodeToString(data))
	}
	return w
}

func writtenMessage(m abi.Message) writtenEffect {
	return writtenEffect{Subject: m.Subject, Headers: copyOf(m.Header)}.withData(m.Data)
}

func writtenEmit(ev abi.Event) writtenEffect {
	w := writtenEffect{Entity: ev.Entity, Type: ev.Type, Codec: ev.Codec, Meta: map[string]*string{}}
	for key, value := range ev.Meta {
		w.Meta[key] = &value
	}
	return w.withData(ev.Data)
}

func writtenTimer(change abi.TimerChange) writtenEffect {
	if change.Event == nil {
		return writtenEffect{Key: change.Key, Cancelled: true}
	}
	w := writtenEmit(*change.Event)
	w.Key, w.Time = change.Key, formatTime(change.Event.Time)
	return w
}
