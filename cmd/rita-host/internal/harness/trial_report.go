package harness

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
	"github.com/rita-host/rita-host/internal/inmem"
)

const (
	maxExamples = 3 // of one kind
	maxChanges  = 3 // of one example
)

// Report is the result of a [Trial], as --json prints it.
type Report struct {
	Events int `json:"events"`
	// Calls counts the calls of each module, and Differing those that differ. A call has one
	// event, or one batch.
	Calls     int     `json:"handler_calls"`
	Differing int     `json:"differing"`
	Active    Totals  `json:"active"`
	New       Totals  `json:"new"`
	Kinds     []*Kind `json:"kinds"`
	// Cases counts the cases that were written.
	Cases int `json:"cases"`
	// ForgotState reports whether some writes were dropped to keep within keptStateSize.
	ForgotState bool `json:"-"`
	// StoppedAtState counts the calls that found a key on the server, and had no effect in either module.
	StoppedAtState int `json:"-"`

	batched bool
}

// Totals is what one module did.
type Totals struct {
	Module   string         `json:"module"`
	Statuses map[string]int `json:"statuses"`
	Effects  map[string]int `json:"effects"`
}

// Kind is one kind of difference.
type Kind struct {
	Name      string    `json:"kind"`
	Differing int       `json:"differing"`
	Examples  []Example `json:"examples"`
}

// Example is a call that differs. Omitted counts its other changes of that kind.
type Example struct {
	Name    string   `json:"name"`
	Changes []Change `json:"changes"`
	Omitted int      `json:"changes_omitted,omitempty"`
}

// Change is one value that differs, formatted for people.
type Change struct {
	Path   string `json:"path"`
	Active string `json:"active"`
	New    string `json:"new"`
}

func newReport(cfg TrialConfig) Report {
	totals := func(m Module) Totals { return Totals{m.Name, map[string]int{}, map[string]int{}} }
	r := Report{Active: totals(cfg.Active), New: totals(cfg.New), Kinds: []*Kind{{statusKind, 0, []Example{}}}, batched: cfg.Reactor.IsBatched()}
	for _, kind := range effectKinds {
		r.Kinds = append(r.Kinds, &Kind{kind.name, 0, []Example{}})
	}
	return r
}

func (r *Report) addStatuses(was, now inmem.Outcome) {
	r.Active.Statuses[statusOf(was)]++
	r.New.Statuses[statusOf(now)]++
}

func (r *Report) addEffects(was, now *record) {
	r.Active.addEffects(was)
	r.New.addEffects(now)
}

func (t Totals) addEffects(r *record) {
	t.Effects["requests"] += len(r.requests)
	t.Effects["calls"] += len(r.calls)
	t.Effects["emits"] += len(r.emits)
	t.Effects["publishes"] += len(r.publishes)
	t.Effects["timers"] += len(r.timers)
	t.Effects["state"] += len(r.writes)
}

func (r *Report) addDifferences(events []*abi.Event, found map[string]*differences) {
	if len(found) > 0 {
		r.Differing++
	}
	for _, kind := range r.Kinds {
		d := found[kind.Name]
		if d == nil {
			continue
		}
		if kind.Differing++; len(kind.Examples) < maxExamples {
			shown := d.found[:min(len(d.found), maxChanges)]
			changes := mapped(shown, func(d Difference) Change { return Change{d.Path, d.Want, d.Got} })
			kind.Examples = append(kind.Examples, Example{describeCall(events), changes, len(d.found) + d.omitted - len(shown)})
		}
	}
}

func describeEvent(ev *abi.Event) string {
	name := excerpt(ev.Entity+" "+ev.Type, 0)
	if ev.Timer {
		return name + " (timer)"
	}
	return fmt.Sprintf("%s (sequence %d)", name, ev.Sequence)
}

func describeCall(events []*abi.Event) string {
	if len(events) == 1 {
		return describeEvent(events[0])
	}
	return fmt.Sprintf("a batch of %d from %s", len(events), describeEvent(events[0]))
}

// count words a number of calls.
func (r *Report) count(n int) string {
	switch {
	case !r.batched:
		return text.Count(n, "event")
	case n == 1:
		return "1 batch"
	}
	return fmt.Sprint(n, " batches")
}

// Verdict is the result in one line.
func (r *Report) Verdict() string {
	if r.Differing == 0 {
		return "no difference in " + text.Count(r.Events, "event")
	}
	return fmt.Sprintf("the modules differ in %d of %s", r.Differing, r.count(r.Calls))
}

// Print writes the report for people.
func (r *Report) Print(w io.Writer) error {
	var out strings.Builder
	line := func(indent int, s string) { out.WriteString(strings.Repeat("  ", indent) + text.Escape(s) + "\n") }
	for _, kind := range r.Kinds {
		if kind.Differing == 0 {
			continue
		}
		line(0, kind.Name+": "+r.count(kind.Differing))
		for _, example := range kind.Examples {
			line(1, example.Name)
			for _, change := range example.Changes {
				line(2, change.Path)
				line(3, "active  "+change.Active)
				line(3, "new     "+change.New)
			}
			if example.Omitted > 0 {
				line(2, "and "+text.Count(example.Omitted, "more difference"))
			}
		}
		line(0, "")
	}
	line(0, "active  "+r.Active.describe())
	line(0, "new     "+r.New.describe())
	line(0, r.Verdict())
	_, err := io.WriteString(w, out.String())
	return err
}

func (t Totals) describe() string {
	var parts []string
	for _, counts := range []map[string]int{t.Statuses, t.Effects} {
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			if counts[name] > 0 {
				parts = append(parts, fmt.Sprint(name, " ", counts[name]))
			}
		}
	}
	return t.Module + ": " + strings.Join(parts, ", ")
}
