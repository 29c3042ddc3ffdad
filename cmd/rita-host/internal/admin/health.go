package admin

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/supervisor"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
	"github.com/rita-host/rita-host/host"
	"github.com/rita-host/rita-host/internal/budget"
)

const (
	// faultStreak is how many consecutive faults make a reactor "faulting".
	faultStreak = 3
	// connStatusWait keeps a probe within the second that Kubernetes gives it.
	connStatusWait = 750 * time.Millisecond
	// maxText is the most characters shown of one reason or name.
	maxText = 1000
)

// Condition is the state of a host or a reactor, or the kind of a problem.
// docs/monitoring.md says which values apply to what.
type Condition string

const (
	condOK           Condition = "ok"
	condDegraded     Condition = "degraded"
	condStarting     Condition = "starting"
	condDraining     Condition = "draining"
	condDisconnected Condition = "disconnected"
	condClosed       Condition = "closed"
	condDisk         Condition = "disk"
	condMemory       Condition = "memory"

	condRunning  Condition = "running"
	condStandby  Condition = "standby"
	condBreaker  Condition = "breaker"
	condFaulting Condition = "faulting"
	condStalled  Condition = "stalled"
	condFailed   Condition = "failed"
	// condUnconfigured is only on the page, for a durable that is not a reactor of this host.
	condUnconfigured Condition = "unconfigured"

	condOutdated  Condition = "outdated"
	condRetention Condition = "retention"
	condDiffers   Condition = "differs"
)

var (
	reactorStates = []Condition{condStarting, condRunning, condStandby, condBreaker, condFaulting, condStalled, condFailed, condDraining}
	// warnings are the problems that do not stop events from being handled.
	warnings = []Condition{condOutdated, condRetention, condDiffers}
)

// Health is the body of /healthz and /readyz.
type Health struct {
	// Status is "ok", "starting", "degraded" or "draining".
	Status Condition `json:"status"`
	// Live is false when only a restart will help.
	Live bool `json:"live"`
	// Ready is true when every reactor can handle events.
	Ready    bool      `json:"ready"`
	Problems []Problem `json:"problems"`
}

// Problem is one reason why a host is not "ok".
type Problem struct {
	Kind Condition `json:"kind"`
	// Reactor is empty for a problem of the whole host.
	Reactor string `json:"reactor,omitempty"`
	Reason  string `json:"reason,omitempty"`
}

// healthOf derives a host's health from its problems.
func healthOf(problems []Problem) Health {
	h := Health{Status: condOK, Live: true, Ready: true, Problems: problems}
	for _, problem := range problems {
		h.Live = h.Live && problem.Kind != condClosed
		h.Ready = h.Ready && (problem.Kind == condMemory || problem.Kind == condBreaker || slices.Contains(warnings, problem.Kind))
		switch {
		case h.Status == condDraining, problem.Kind == condDraining:
			h.Status = condDraining
		case h.Status == condDegraded, problem.Kind != condStarting:
			h.Status = condDegraded
		default:
			h.Status = condStarting
		}
	}
	return h
}

// redacted returns h with only the distinct kinds of its problems.
func (h Health) redacted() Health {
	kinds := []Problem{}
	for _, problem := range h.Problems {
		if bare := (Problem{Kind: problem.Kind}); !slices.Contains(kinds, bare) {
			kinds = append(kinds, bare)
		}
	}
	h.Problems = kinds
	return h
}

// snapshot is what this process knows at one moment, without asking JetStream.
type snapshot struct {
	health    Health
	connected bool
	reactors  []reactor
	// ttl replaces cacheTTL if it is longer.
	ttl time.Duration
}

// reactor is one reactor in a snapshot.
type reactor struct {
	supervisor.State
	counters  *counters
	condition Condition
	problems  []Problem
	// breaker is nil unless it is open.
	breaker *host.OpenBreaker
}

func (r *reactor) name() string { return r.Config.Name() }

func (m *Monitor) snapshot() snapshot {
	attached, draining := m.attached.Load(), m.draining.Load()
	problems, diskErr := []Problem{}, m.diskErr()
	if diskErr != nil {
		problems = append(problems, Problem{Kind: condDisk, Reason: sanitize(diskErr.Error())})
	}
	if attached == nil {
		return snapshot{health: healthOf(append(problems, Problem{Kind: condStarting, Reason: "the host is connecting to NATS and opening its stores"}))}
	}
	status := m.connStatus(attached.conn)
	snap := snapshot{connected: status == nats.CONNECTED}
	if draining {
		problems = append(problems, Problem{Kind: condDraining, Reason: "the host takes no more events, and exits when its handlers have finished"})
	}
	switch {
	case snap.connected, status == nats.CLOSED && draining:
	case status == nats.CLOSED:
		problems = append(problems, Problem{Kind: condClosed, Reason: sanitize(fmt.Sprintf(
			"the connection to NATS is closed permanently (%v); restart the host", attached.conn.LastError()))})
	default:
		problems = append(problems, Problem{Kind: condDisconnected, Reason: "the connection to NATS is lost; the host keeps trying to reconnect"})
	}
	if err := budget.Problem(); err != nil {
		problems = append(problems, Problem{Kind: condMemory, Reason: err.Error()})
	}
	for _, state := range attached.states() {
		r := reactor{State: state, counters: m.countersOf(state.Config.Name())}
		r.assess(snap.connected && diskErr == nil, draining)
		snap.reactors, problems = append(snap.reactors, r), append(problems, r.problems...)
	}
	snap.health = healthOf(problems)
	return snap
}

// connStatus is conn.Status with a time limit. nats.go holds the connection's lock
// while a dial or a write hangs, and such a connection counts as lost.
func (m *Monitor) connStatus(conn *nats.Conn) nats.Status {
	select {
	case result := <-m.statusCall.DoChan("", func() (any, error) { return conn.Status(), nil }):
		return result.Val.(nats.Status)
	case <-time.After(connStatusWait):
		return nats.RECONNECTING
	}
}

// assess sets the reactor's condition and problems. A problem of the whole host is
// not repeated for each reactor.
func (r *reactor) assess(connected, draining bool) {
	addProblem := func(kind Condition, reason string) Condition {
		r.problems = append(r.problems, Problem{kind, r.name(), sanitize(reason)})
		return kind
	}
	var health host.Health
	if r.Handle != nil && connected {
		if health = r.Handle.Health(); errors.Is(health.Err, host.ErrReactorDeleted) {
			r.counters.deleted.Store(r.Handle)
		}
	}
	r.breaker = health.Breaker
	switch streak := r.counters.streak.Load(); {
	case draining: // A load that the drain cancelled is not a failure.
		r.condition = condDraining
		return
	case r.Handle == nil && r.Problem != nil:
		r.condition = addProblem(condFailed, r.Problem.Error())
	case r.Handle == nil:
		r.condition = addProblem(condStarting, "its module is being built or loaded")
	case r.Handle == r.counters.deleted.Load():
		r.condition = addProblem(condFailed, "its durable was deleted; restart the host to create it again")
	case !connected:
		r.condition = condStalled
	case health.Err != nil:
		r.condition = addProblem(condStalled, health.Err.Error())
	case r.breaker != nil: // It comes before faults, because calls may time out in an outage.
		r.condition = addProblem(condBreaker, describeBreaker(r.breaker))
	case health.Standby:
		r.condition = condStandby
	case streak >= faultStreak:
		_, last := r.counters.recentFailures()
		r.condition = addProblem(condFaulting, fmt.Sprintf("its last %d calls ended in a fault; the latest was: %s", streak, last.Reason))
	default:
		r.condition = condRunning
	}
	if r.Handle != nil && r.Problem != nil {
		addProblem(condOutdated, "a change was not applied, and the old module keeps serving: "+r.Problem.Error())
	}
	if health.Warning != nil {
		addProblem(condRetention, health.Warning.Error())
	}
	for _, difference := range r.Differences {
		addProblem(condDiffers, difference)
	}
}

// sanitize truncates untrusted text, and escapes the characters that could hide or
// reorder the text around it.
func sanitize(s string) string {
	if clipped := fmt.Sprintf("%.*s", maxText, s); len(clipped) < len(s) {
		s = clipped + "…"
	}
	return text.EscapeLines(s, "")
}
