package harness

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/inmem"
	"github.com/rita-host/rita-host/internal/mask"
)

const statusKind = "status"

// effect is a request, a message, an event, a timer change or a write, in a form that can be compared.
type effect struct {
	// label identifies it in a list.
	label string
	// parts has its values, by their paths.
	parts map[string]string
	data  []byte
}

// effectKinds lists what is compared, beside the status.
var effectKinds = []struct {
	name, dataName string
	of             func(*record) []effect
}{
	{"requests", "body", func(r *record) []effect { return mapped(r.requests, requestEffect) }},
	{"calls", "data", func(r *record) []effect { return mapped(r.calls, messageEffect) }},
	{"emits", "data", func(r *record) []effect { return mapped(r.emits, eventEffect) }},
	{"publishes", "data", func(r *record) []effect { return mapped(r.publishes, messageEffect) }},
	{"timers", "data", func(r *record) []effect { return mapped(r.timers, timerEffect) }},
	{"state", "value", writeEffects},
}

// mapped never returns nil.
func mapped[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func (e effect) withHeaders(header map[string][]string) effect {
	for name, values := range header {
		e.parts[member(".headers", name)] = strings.Join(values, "\n")
	}
	return e
}

func requestEffect(r inmem.Request) effect {
	return effect{r.Method + " " + r.URL, map[string]string{".method": r.Method, ".url": r.URL}, r.Body}.withHeaders(r.Header)
}

func messageEffect(m abi.Message) effect {
	return effect{m.Subject, map[string]string{".subject": m.Subject}, m.Data}.withHeaders(m.Header)
}

// eventEffect leaves out the ID and the time, which the host sets.
func eventEffect(ev abi.Event) effect {
	e := effect{ev.Entity + " " + ev.Type, map[string]string{".entity": ev.Entity, ".type": ev.Type, ".codec": ev.Codec}, ev.Data}
	for key, value := range ev.Meta {
		e.parts[member(".meta", key)] = value
	}
	return e
}

func timerEffect(change abi.TimerChange) effect {
	if change.Event == nil {
		return effect{"cancel " + change.Key, map[string]string{".key": change.Key, ".cancelled": "true"}, nil}
	}
	e := eventEffect(*change.Event)
	e.label, e.parts[".key"], e.parts[".time"] = "set "+change.Key, change.Key, formatTime(change.Event.Time)
	return e
}

// writeEffects returns the last write of each key, sorted by key.
func writeEffects(r *record) []effect {
	keys := slices.SortedFunc(maps.Keys(r.writes), func(a, b stateKey) int { return cmp.Compare(a.key, b.key) })
	return mapped(keys, func(key stateKey) effect {
		value := r.writes[key]
		if !value.exists() {
			return effect{"delete " + key.key, map[string]string{".key": key.key, ".deleted": "true"}, nil}
		}
		return effect{"put " + key.key, map[string]string{".key": key.key, ".ttl": value.ttl.String()}, []byte(value.data)}
	})
}

// compareCalls returns the differences by kind. Got is the new module's, and Want the active one's.
func compareCalls(secrets mask.Masker, events []*abi.Event, was, now *record) map[string]*differences {
	found := map[string]*differences{}
	compare := func(kind string, run func(*differences)) {
		d := &differences{secrets: secrets}
		if run(d); len(d.found) > 0 {
			found[kind] = d
		}
	}
	compare(statusKind, func(d *differences) {
		for i, ev := range events {
			if a, b := was.outcomes[i], now.outcomes[i]; describeStatus(a) != describeStatus(b) {
				path := statusKind
				if len(events) > 1 {
					path += " of " + describeEvent(ev)
				}
				d.add(path, d.statusWithReason(b), d.statusWithReason(a))
			}
		}
	})
	for _, kind := range effectKinds {
		compare(kind.name, func(d *differences) { d.effects(kind.name, kind.dataName, kind.of(now), kind.of(was)) })
	}
	return found
}

func statusOf(outcome inmem.Outcome) string {
	if outcome.Rerun {
		return rerun
	}
	return abi.StatusOf(outcome.Err).String()
}

// describeStatus has all that decides what a host does with the event. The reason does not.
func describeStatus(outcome inmem.Outcome) string {
	status, failure := statusOf(outcome), failureOf(outcome.Err)
	if failure.Fault != "" {
		status += " by the fault " + string(failure.Fault)
	}
	if failure.Delay > 0 && !outcome.Rerun {
		status += " with the delay " + failure.Delay.String()
	}
	return status
}

func (d *differences) statusWithReason(outcome inmem.Outcome) string {
	if reason := failureOf(outcome.Err).Reason; reason != "" {
		return describeStatus(outcome) + " (" + d.show(reason) + ")"
	}
	return describeStatus(outcome)
}

func (d *differences) effects(kind, dataName string, got, want []effect) {
	if len(got) != len(want) {
		d.add(kind, d.labels(got), d.labels(want))
		return
	}
	for i := range got {
		path := fmt.Sprintf("%s[%d]", kind, i)
		if key := got[i].parts[".key"]; key != "" && key == want[i].parts[".key"] {
			path = member(kind, d.show(key))
		}
		if !maps.Equal(got[i].parts, want[i].parts) {
			d.parts(path, got[i].parts, want[i].parts)
		}
		if !bytes.Equal(got[i].data, want[i].data) {
			d.payload(path, got[i].data, payload{dataName, want[i].data, isJSON(want[i].data)})
		}
	}
}

func (d *differences) parts(path string, got, want map[string]string) {
	both := maps.Clone(got)
	maps.Copy(both, want)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		value, isThere := got[name]
		switch wanted, isWanted := want[name]; {
		case !isThere:
			d.add(path+d.show(name), absent, d.quote(wanted))
		case !isWanted:
			d.add(path+d.show(name), d.quote(value), absent)
		default:
			d.text(path+d.show(name), value, &wanted)
		}
	}
}

func (d *differences) labels(effects []effect) string {
	if len(effects) == 0 {
		return "none"
	}
	return strconv.Itoa(len(effects)) + " (" + d.show(strings.Join(mapped(effects, func(e effect) string { return e.label }), ", ")) + ")"
}

func isJSON(data []byte) bool { return json.Valid(data) && utf8.Valid(data) }
