package harness

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
	"github.com/rita-host/rita-host/internal/inmem"
	"github.com/rita-host/rita-host/internal/mask"
)

// maxEffectLines bounds the effects that are printed for one case. JSON has all of them.
const maxEffectLines = 20

// Effects is what a case did with timers and NATS, with secrets masked.
type Effects struct {
	Fired     []FiredResult   `json:"fired,omitempty"`
	Calls     []MessageResult `json:"calls,omitempty"`
	Publishes []MessageResult `json:"publishes,omitempty"`
	Timers    []TimerResult   `json:"timers,omitempty"`
	// lines describes all of them, delivery by delivery.
	lines []string
}

// TimerResult is a timer that was set or cancelled.
type TimerResult struct {
	Key       string `json:"key"`
	Tenant    string `json:"tenant,omitempty"`
	Cancelled bool   `json:"cancelled,omitempty"`
	// The rest is empty for a cancelled timer.
	After  string `json:"after,omitempty"`
	Time   string `json:"time,omitempty"`
	Entity string `json:"entity,omitempty"`
	Type   string `json:"type,omitempty"`
}

// FiredResult is how the delivery of a timer ended.
type FiredResult struct {
	TimerResult
	EventResult
	Fault abi.Fault `json:"fault,omitempty"`
}

// MessageResult is a publish, or the request of a call.
type MessageResult struct {
	Subject string              `json:"subject"`
	Headers map[string][]string `json:"headers,omitempty"`
	// The data is in Text if it is UTF-8.
	Text       string `json:"text,omitempty"`
	DataBase64 []byte `json:"data_base64,omitempty"`
}

func timerResult(secrets mask.Masker, key string, ev abi.Event) TimerResult {
	hide := secrets.HideAll
	return TimerResult{Key: hide(key), Tenant: hide(ev.Tenant), Time: formatTime(ev.Time), Entity: hide(ev.Entity), Type: hide(ev.Type)}
}

func (t TimerResult) describe() string {
	if t.Tenant != "" {
		return fmt.Sprintf("timer %s of %s", excerpt(t.Key, 0), t.Tenant)
	}
	return "timer " + excerpt(t.Key, 0)
}

func (e *Effects) addTimers(secrets mask.Masker, changes []inmem.TimerChange) {
	for _, change := range changes {
		shown, detail := TimerResult{Key: secrets.HideAll(change.Key), Tenant: secrets.HideAll(change.Tenant), Cancelled: true}, ""
		if !change.Cancelled {
			shown = timerResult(secrets, change.Key, change.Event)
			shown.After = change.After.String()
			detail = ": " + excerpt(shown.Entity+" "+shown.Type, 0) + " after " + shown.After
		}
		e.Timers, e.lines = append(e.Timers, shown), append(e.lines, verbOf(change)+" "+shown.describe()+detail)
	}
}

func (e *Effects) addFiring(secrets mask.Masker, fired firing) {
	failure := failureOf(fired.result)
	shown := FiredResult{timerResult(secrets, fired.key, fired.event), EventResult{abi.StatusOf(fired.result).String(), failure.Reason}, failure.Fault}
	line := "fired " + shown.describe() + ": " + shown.Status
	if shown.Reason != "" {
		line += " (" + shown.Reason + ")"
	}
	e.Fired, e.lines = append(e.Fired, shown), append(e.lines, line)
}

// addMessages appends to list, which is one of e's.
func (e *Effects) addMessages(secrets mask.Masker, list *[]MessageResult, verb string, messages []abi.Message) {
	for _, msg := range messages {
		shown := MessageResult{Subject: secrets.HideAll(msg.Subject), Headers: map[string][]string{}}
		for name, values := range msg.Header {
			name = secrets.HideAll(name)
			for _, value := range values {
				shown.Headers[name] = append(shown.Headers[name], secrets.HideAll(value))
			}
		}
		data := secrets.HideAll(string(msg.Data))
		if utf8.ValidString(data) {
			shown.Text = data
		} else {
			shown.DataBase64, data = []byte(data), text.Count(len(msg.Data), "byte")
		}
		*list, e.lines = append(*list, shown), append(e.lines, strings.TrimSuffix(verb+" "+shown.Subject+": "+excerpt(data, 0), ": "))
	}
}

func (e *Effects) printEffects(line func(string)) {
	for _, effect := range e.lines[:min(len(e.lines), maxEffectLines)] {
		line(text.Escape(effect))
	}
	if more := len(e.lines) - maxEffectLines; more > 0 {
		line(fmt.Sprintf("and %d more, which --json lists", more))
	}
}
