// Package verdict decides whether a reactor needs an operator, for the status page and for
// reactor list.
package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
	"github.com/rita-host/rita-host/host"
	"github.com/rita-host/rita-host/internal/diagnosis"
)

const (
	// failingStreak is how many consecutive failed attempts make a reactor failing.
	failingStreak = 3
	// behindAfter is the age of the oldest unfinished event from which a reactor is behind.
	behindAfter = 5 * time.Minute
	// newFor is how long a dead letter counts as new.
	newFor = time.Hour
)

// State is a verdict in a word. docs/monitoring.md defines each.
type State string

// The states.
const (
	Failed      State = "failed"
	Failing     State = "failing"
	Blocked     State = "blocked"
	Breaker     State = "breaker"
	Unbound     State = "unbound"
	Behind      State = "behind"
	Paused      State = "paused"
	DeadLetters State = "dead letters"
	Retrying    State = "retrying"
	Warning     State = "warning"
	Unknown     State = "unknown"
	OK          State = "ok"
)

var worstFirst = []State{Failed, Failing, Blocked, Breaker, Unbound, Behind, Paused, DeadLetters, Retrying, Warning, Unknown, OK}

// Rank is lower for a worse state.
func (s State) Rank() int { return slices.Index(worstFirst, s) }

// Verdict is the worst thing that holds for a reactor. Its text is not escaped.
type Verdict struct {
	State State `json:"state"`
	// Attention reports whether an operator should look.
	Attention bool   `json:"attention"`
	Reason    string `json:"reason,omitempty"`
	// Detail quotes a handler or an error.
	Detail string `json:"detail,omitempty"`
	// Command is what to type next, for a POSIX shell.
	Command string `json:"command,omitempty"`
}

// Facts is what a verdict rests on.
type Facts struct {
	diagnosis.Details
	// Status is nil if it could not be read.
	Status *host.ReactorStatus
	// Oldest is when the oldest unfinished event was stored, or zero.
	Oldest time.Time
	// DeadLetterTime and DeadLetterReason are those of the newest dead letter.
	DeadLetterTime   time.Time
	DeadLetterReason string

	// LoadError says why a host that should run the reactor does not.
	LoadError string
	// Warning is a problem that Status does not have.
	Warning string
	// ReadError says why facts are missing.
	ReadError string
}

// Of returns the verdict on a reactor.
func Of(target Target, f Facts, now time.Time) Verdict {
	s := cmp.Or(f.Status, &host.ReactorStatus{})
	waiting := s.Pending + uint64(s.Unacknowledged) + s.Redrives
	alert := func(state State, reason, detail, group, verb string) Verdict {
		return Verdict{state, true, reason, detail, target.Command(group, verb)}
	}
	switch {
	case f.LoadError != "":
		return Verdict{Failed, true, "it is not running", f.LoadError, target.Check()}
	case f.Stalled != "":
		return alert(Blocked, "it cannot handle events", f.Stalled, "reactor", "info")
	// A pause explains a backlog, and the failures from before it say nothing of the present.
	case s.Paused && waiting > 0:
		return alert(Paused, "it is paused with "+text.Count(waiting, "event")+" waiting", "", "reactor", "resume")
	case s.Paused:
		return Verdict{State: Paused}
	case s.Breaker != nil:
		return alert(Breaker, "its breaker opened "+age(now, s.Breaker.Since)+" ago, so events wait", s.Breaker.Reason, "reactor", "info")
	case f.Streak >= failingStreak:
		reason := fmt.Sprintf("its last %d attempts all failed", f.Streak)
		if s.Retrying == 0 && s.DeadLetters > 0 {
			return alert(Failing, reason, f.StreakReason, "dlq", "list")
		}
		return alert(Failing, reason, f.StreakReason, "reactor", "info")
	case f.Unserved:
		reason := "no host runs it"
		if waiting > 0 { // Otherwise timers are due.
			reason += ", with " + text.Count(waiting, "event") + " waiting"
		}
		return alert(Unbound, reason, "", "reactor", "info")
	case f.WindowFull && len(s.Bindings) > 0:
		return alert(Blocked, fmt.Sprintf("a failed event holds up a backlog of %d", s.Pending), f.RetryReason, "reactor", "info")
	case !f.Oldest.IsZero() && now.Sub(f.Oldest) >= behindAfter:
		detail := ""
		if s.Retrying > 0 {
			detail = f.RetryReason
		}
		return alert(Behind, fmt.Sprintf("its oldest unfinished event is %s old; its backlog is %d", age(now, f.Oldest), s.Pending), detail, "reactor", "info")
	case s.DeadLetters > 0 && now.Sub(f.DeadLetterTime) < newFor:
		return alert(DeadLetters, "it has "+text.Count(s.DeadLetters, "dead letter")+", the newest from "+age(now, f.DeadLetterTime)+" ago", f.DeadLetterReason, "dlq", "list")
	case s.Retrying > 0 && f.RetryReason != "":
		return alert(Retrying, "it has "+text.Count(s.Retrying, "event")+" waiting for a retry", f.RetryReason, "reactor", "info")
	case f.Warning != "":
		return alert(Warning, f.Warning, "", "reactor", "info")
	case len(s.Problems) > 0:
		return alert(Warning, s.Problems[0], "", "reactor", "info")
	case f.ReadError != "":
		return alert(Unknown, "its state could not be read from the server", f.ReadError, "reactor", "info")
	case f.Status == nil:
		return Verdict{State: Unknown}
	}
	return Verdict{State: OK}
}

func age(now, then time.Time) string {
	switch d := max(now.Sub(then), 0); {
	case d >= 48*time.Hour:
		return fmt.Sprintf("%d d", d/(24*time.Hour))
	case d >= 2*time.Hour:
		return fmt.Sprintf("%d h", d/time.Hour)
	case d >= 2*time.Minute:
		return fmt.Sprintf("%d min", d/time.Minute)
	default:
		return fmt.Sprintf("%d s", d/time.Second)
	}
}
