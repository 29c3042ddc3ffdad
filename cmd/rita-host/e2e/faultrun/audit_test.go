//go:build unix

package faultrun

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host"
)

// violation is a way in which a delivery guarantee can be broken.
type violation string

const (
	lost            violation = "lost"
	outOfOrder      violation = "out of order"
	miscounted      violation = "attempts miscounted"
	twoDeadLetters  violation = "more than one dead letter"
	revived         violation = "replaced dead letter came back"
	unexplained     violation = "dead letter without cause"
	altered         violation = "dead letter altered the event"
	lostRedrive     violation = "redrive never ran"
	unreplicated    violation = "fewer replicas than the store"
	dispatchStopped violation = "dispatch stopped permanently"
	lostTimer       violation = "timer lost"
	firedCancelled  violation = "timer fired after its cancel"
	firedEarly      violation = "timer fired early"
	alteredKey      violation = "idempotency key changed"
)

type finding struct {
	violation violation
	reactor   string
	detail    string
}

func (l *ledger) find(kind violation, reactor int, sequence uint64, detail string) {
	detail = fmt.Sprintf("event %d: %s; its calls: %+v", sequence, detail, l.entry(reactor, sequence).calls)
	l.findings = append(l.findings, finding{kind, reactors[reactor].name, detail})
}

// counts is the result of one reactor.
type counts struct {
	calls int
	// These count events; both counts those that were handled and dead-lettered.
	handled, deadLettered, both int
	// duplicates are successes after an event's first, and unflagged those of them
	// that the guest was not told are redeliveries.
	duplicates, unflagged int
	redrives              int
	// exhaustedByFaults counts the dead letters of events that would have succeeded, had faults
	// not used up their attempts.
	exhaustedByFaults int
	splits, discards  int
}

// audit checks a reactor's calls against its final dead letters.
func (l *ledger) audit(reactor int, letters []*host.DeadLetter) (t counts) {
	l.mu.Lock()
	defer l.mu.Unlock()
	t.splits, t.discards = l.byReactor[reactor].splits, l.byReactor[reactor].discards
	hasDeadLetter := map[uint64]bool{}
	for _, letter := range letters {
		ev := l.events[letter.Event.Sequence-1]
		if hasDeadLetter[ev.sequence] {
			l.find(twoDeadLetters, reactor, ev.sequence, fmt.Sprint("dead letter ", letter.ID))
		}
		hasDeadLetter[ev.sequence] = true
		if latest := l.entry(reactor, ev.sequence).latestDeadLetter; letter.ID < latest {
			l.find(revived, reactor, ev.sequence, fmt.Sprint("dead letter ", letter.ID, " after ", latest))
		}
		if got := letter.Event; got.ID != ev.id() || got.Entity != ev.entity || !bytes.Equal(got.Data, ev.data()) {
			l.find(altered, reactor, ev.sequence, fmt.Sprintf("%s of %s with %d bytes", got.ID, got.Entity, len(got.Data)))
		}
		if !l.entry(reactor, ev.sequence).explains(letter, reactors[reactor]) {
			l.find(unexplained, reactor, ev.sequence, fmt.Sprintf("%s at attempt %d: %s", letter.Cause, letter.Attempts, letter.Reason))
		}
	}
	for _, ev := range l.events {
		e := l.entry(reactor, ev.sequence)
		handled := e.count(call.handled)
		if handled == 0 && !hasDeadLetter[ev.sequence] {
			l.find(lost, reactor, ev.sequence, "it was never handled and has no dead letter")
		}
		if e.redriven && !slices.ContainsFunc(e.calls, func(c call) bool { return c.redriven }) {
			l.find(lostRedrive, reactor, ev.sequence, "no call was flagged as a redrive")
		}
		t.add(ev, e, hasDeadLetter[ev.sequence])
	}
	return t
}

// explains reports whether a guest did what the dead letter says.
func (e *entry) explains(letter *host.DeadLetter, r reactor) bool {
	// Only the server's count can pass the limit, and the host then makes one more attempt.
	if letter.Cause == host.CauseExhausted && strings.Contains(letter.Reason, "a host died") {
		return (r.order == host.OrderNone || e.redriven) && letter.Attempts > maxAttempts+1
	}
	var want verdict
	switch exhausted := letter.Cause == host.CauseExhausted && letter.Attempts >= maxAttempts; {
	case letter.Cause == host.CauseRejected:
		want = term
	case exhausted && letter.Fault == abi.FaultTrap:
		want = trap
	case exhausted && letter.Reason == "told to fail":
		want = nak
	}
	return slices.ContainsFunc(e.calls, func(c call) bool { return c.verdict == want && c.attempt == letter.Attempts })
}

func (t *counts) add(ev *event, e *entry, hasDeadLetter bool) {
	t.calls += len(e.calls)
	handled := false
	for _, c := range e.calls {
		if c.handled() && handled {
			t.duplicates++
			t.unflagged += oneIf(!c.redelivered)
		}
		handled = handled || c.handled()
	}
	t.handled += oneIf(handled)
	t.deadLettered += oneIf(hasDeadLetter)
	t.both += oneIf(handled && hasDeadLetter)
	t.redrives += oneIf(e.redriven)
	t.exhaustedByFaults += oneIf(ev.then == ack && (e.deadLettered || hasDeadLetter))
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// result is what a completed run found.
type result struct {
	settings
	findings []finding
	counts   []counts
	timers   []timerCounts
	took     time.Duration
	injected map[string]int
	outages  []time.Duration
	splits   []time.Duration
	// duringEvents counts the faults injected while events were unfinished, and
	// overlapping those injected while another lasted.
	duringEvents, overlapping int
}

func (r *result) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "seed %d: %d events, %d hosts, %d faults (%d while events were unfinished, %d during another) in %v; %d violations\n",
		r.seed, r.events, r.hosts, r.faults, r.duringEvents, r.overlapping, r.took.Round(time.Second), len(r.findings))
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, f := range r.kinds() {
		if r.injected[f.name] > 0 {
			fmt.Fprintf(table, "%s\t%d\n", f.name, r.injected[f.name])
		}
	}
	printTimes(table, "from a leader's kill -9 until the events under way were finished", r.outages)
	printTimes(table, "from a split until every host had left the minority, and the events under way were finished", r.splits)
	fmt.Fprintln(table, "\nreactor\tcalls\thandled\tdead letters\tboth\tduplicates\tunflagged\tredrives\texhausted by faults\tsplits\tdiscards")
	for i, t := range r.counts {
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%d\n",
			reactors[i].name, t.calls, t.handled, t.deadLettered, t.both, t.duplicates, t.unflagged, t.redrives, t.exhaustedByFaults, t.splits, t.discards)
	}
	fmt.Fprintln(table, "\nreactor\ttimers set\tfired\tcancelled in time\tduplicates")
	for i, t := range r.timers {
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\n", timerReactors[i].name, t.set, t.fired, t.cancelled, t.duplicates)
	}
	table.Flush()
	return text.String()
}

func printTimes(w io.Writer, what string, times []time.Duration) {
	if sorted := slices.Sorted(slices.Values(times)); len(sorted) > 0 {
		fmt.Fprintf(w, "\n%s: median %.1f s, longest %.1f s\n", what, sorted[len(sorted)/2].Seconds(), sorted[len(sorted)-1].Seconds())
	}
}
