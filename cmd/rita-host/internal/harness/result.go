package harness

import (
	"fmt"
	"io"
	"strings"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
)

// Outcome is how a case ended.
type Outcome string

// The outcomes.
const (
	Passed  Outcome = "passed"
	Failed  Outcome = "failed"
	Skipped Outcome = "skipped"
)

// Result is one case as --json prints it.
type Result struct {
	Name    string  `json:"name"`
	Line    int     `json:"line"`
	Outcome Outcome `json:"result"`
	// Status, Reason and Fault are the delivery's. A skipped case has only a Reason, and
	// one that only waits has none of them.
	Status string    `json:"status,omitempty"`
	Reason string    `json:"reason,omitempty"`
	Fault  abi.Fault `json:"fault,omitempty"`
	// Events is set for a batch.
	Events []EventResult `json:"events,omitempty"`
	Effects
	// The rest is set for a failed case. Omitted counts differences past the limit.
	Differences []Difference `json:"differences,omitempty"`
	Omitted     int          `json:"differences_omitted,omitempty"`
	Logs        []string     `json:"logs,omitempty"`
	// Warnings are those about an emit's codec, which matter even if the case passes.
	Warnings []string `json:"-"`
}

// EventResult is how one event of a batch ended.
type EventResult struct {
	Status string `json:"status"`
	Reason string `json:"reason,omitempty"`
}

// Print writes the result for people. file is the name of the cases' file.
func (r Result) Print(w io.Writer, file string) error {
	const indent = "      "
	var out strings.Builder
	detail := func(s string) { out.WriteString(indent + text.EscapeLines(s, indent+"    ") + "\n") }
	switch r.Outcome {
	case Passed:
		fmt.Fprintf(&out, "ok    %s\n", text.Escape(r.Name))
		r.printEffects(detail)
	case Skipped:
		fmt.Fprintf(&out, "skip  %s\n", text.Escape(r.Name))
		detail(r.Reason)
	case Failed:
		fmt.Fprintf(&out, "FAIL  %s (%s:%d)\n", text.Escape(r.Name), text.Escape(file), r.Line)
		for _, d := range r.Differences {
			detail(d.Path + "\ngot   " + text.Escape(d.Got) + "\nwant  " + text.Escape(d.Want))
		}
		if r.Omitted > 0 {
			detail("and " + text.Count(r.Omitted, "more difference"))
		}
		if r.Reason != "" {
			detail("the " + r.Status + "'s reason: " + r.Reason)
		}
		r.printEffects(detail)
		for _, line := range r.Logs {
			detail("log: " + line)
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}
