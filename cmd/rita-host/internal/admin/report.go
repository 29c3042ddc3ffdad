package admin

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/verdict"
	"github.com/rita-host/rita-host/internal/process"
)

// Report is the data of the status page. An unknown value is left out, and untrusted
// text is truncated and has no control characters.
type Report struct {
	Health
	Host      string          `json:"host"`
	Version   string          `json:"version"`
	Started   time.Time       `json:"started"`
	Time      time.Time       `json:"time"`
	Connected bool            `json:"connected"`
	Reactors  []ReactorReport `json:"reactors"`
	// Unconfigured has the durables that need attention, and that no host runs.
	Unconfigured []ReactorReport `json:"unconfigured,omitempty"`
	// Notices are what needs attention and is no problem for the probes, such as a refused host.toml.
	Notices []verdict.Verdict `json:"notices,omitempty"`
}

// ReactorReport is one reactor in a [Report].
type ReactorReport struct {
	Name string `json:"name"`
	// Label is the name as it is shown.
	Label       string          `json:"label"`
	Description string          `json:"description"`
	Store       string          `json:"store"`
	Tenant      string          `json:"tenant"`
	State       Condition       `json:"state"`
	Problems    []Problem       `json:"problems,omitempty"`
	Verdict     verdict.Verdict `json:"verdict"`
	// Rank is lower for a worse verdict.
	Rank int `json:"rank"`

	// Module is the file's name, or says which deployed version it is.
	Module    string `json:"module"`
	Digest    string `json:"digest"`
	Instances int    `json:"instances"`
	// Loaded is when the module started to serve here, and Swapped whether it replaced another.
	Loaded  *time.Time `json:"loaded,omitempty"`
	Swapped bool       `json:"swapped,omitempty"`

	// These count only this process.
	Acks     uint64    `json:"acks"`
	Naks     uint64    `json:"naks"`
	Terms    uint64    `json:"terms"`
	Failures []Failure `json:"failures,omitempty"`

	// The rest is read from JetStream. ReadError says why a part is missing.
	ReadError        string         `json:"unread,omitempty"`
	Durable          *DurableReport `json:"durable,omitempty"`
	DeadLetterCount  *uint64        `json:"letter_count,omitempty"`
	DeadLetters      []Failure      `json:"letters,omitempty"`
	NewestDeadLetter uint64         `json:"newest_letter,omitempty"`
}

// DurableReport describes a reactor's durable consumer, which all hosts share.
type DurableReport struct {
	Paused        bool        `json:"paused"`
	Backlog       uint64      `json:"backlog"`
	InFlight      int         `json:"in_flight"`
	Retrying      int         `json:"retrying"`
	Redrives      uint64      `json:"redrives"`
	OldestSeconds float64     `json:"oldest_seconds"`
	Hosts         []BoundHost `json:"hosts,omitempty"`
	// Notes say why the reactor is stuck, if it is.
	Notes []string `json:"notes,omitempty"`
}

// BoundHost is a process that runs a reactor.
type BoundHost struct {
	Name    string `json:"name"`
	Digest  string `json:"digest"`
	Standby bool   `json:"standby"`
}

// Failure is a failed attempt or a dead letter.
type Failure struct {
	Time     time.Time `json:"time,omitzero"`
	Sequence uint64    `json:"sequence"`
	Entity   string    `json:"entity"`
	Type     string    `json:"type"`
	Attempt  int       `json:"attempt"`
	// Result is an attempt's status or a dead letter's cause.
	Result     string    `json:"result"`
	Fault      abi.Fault `json:"fault"`
	Reason     string    `json:"reason"`
	DeadLetter uint64    `json:"letter"`
	// Digest is that of the module that failed.
	Digest string `json:"digest"`
}

// report waits at most twice maxWait for JetStream. It lists failures and dead letters
// only for the reactors for which isListed returns true.
func (m *Monitor) report(isListed func(reactor string) bool) Report {
	snap, cfg := m.snapshot(), m.config()
	snap.ttl = time.Duration(len(snap.reactors)) * pageTTLPerReactor
	unconfigured, notices := m.unconfigured(snap)
	snap.reactors = append(snap.reactors, unconfigured...)
	snap.ttl += time.Duration(len(unconfigured)) * pageTTLPerReactor
	results := m.pageCache.get(snap)
	report := Report{
		Health: snap.health, Host: process.Name(), Version: m.version, Started: m.started, Time: time.Now(), Connected: snap.connected,
		Reactors: []ReactorReport{},
	}
	for _, why := range cfg.Refused {
		notices = append(notices, verdict.Verdict{
			State: configRefused, Attention: true, Reason: "an edit is not applied; the old configuration stays active",
			Detail: why, Command: verdict.Target{Config: cfg.Path}.Check(),
		})
	}
	for _, notice := range notices {
		report.Notices = append(report.Notices, sanitized(notice))
	}
	for i, r := range snap.reactors {
		one := r.report(results[i])
		one.Verdict = sanitized(verdict.Of(verdict.Target{Reactor: r.name(), Store: one.Store, Config: cfg.Path}, r.facts(results[i], m.diskErr()), report.Time))
		one.Rank = one.Verdict.State.Rank()
		if !isListed(r.name()) {
			one.Failures, one.DeadLetters = nil, nil
		}
		if r.condition != condUnconfigured {
			report.Reactors = append(report.Reactors, one)
		} else if one.Verdict.Attention && one.Durable != nil && len(one.Durable.Hosts) == 0 {
			report.Unconfigured = append(report.Unconfigured, one)
		}
	}
	return report
}

// configRefused is the state of a notice about the host's files.
const configRefused verdict.State = "refused"

func sanitized(v verdict.Verdict) verdict.Verdict {
	v.Reason, v.Detail = sanitize(v.Reason), sanitize(v.Detail)
	return v
}

// facts adds what this host knows to what was read.
func (r *reactor) facts(read result[details], diskErr error) verdict.Facts {
	f := read.value.facts
	// A lost connection is reported once, for the host.
	if read.err != nil && !read.isFirst && !errors.Is(read.err, errNotConnected) {
		f.ReadError = read.err.Error()
	}
	if diskErr != nil {
		f.Stalled = diskErr.Error()
	}
	for _, p := range r.problems {
		switch {
		case p.Kind == condFailed:
			f.LoadError = p.Reason
		case p.Kind == condStalled:
			f.Stalled = p.Reason
		case slices.Contains(warnings, p.Kind):
			f.Warning = cmp.Or(f.Warning, p.Reason)
		}
	}
	return f
}

func (r *reactor) report(read result[details]) ReactorReport {
	report := ReactorReport{
		Name: r.name(), Label: sanitize(r.name()), Description: sanitize(r.Config.Durable.Description), Store: r.Config.Store.Name, Tenant: sanitize(r.Config.Tenant),
		State: r.condition, Problems: r.problems, Digest: r.Digest, Instances: r.instances(),
		Acks: r.counters.attempts[abi.Ack].Load(), Naks: r.counters.attempts[abi.Nak].Load(), Terms: r.counters.attempts[abi.Term].Load(),
		Durable: r.durableReport(read.value), DeadLetterCount: read.value.deadLetters, DeadLetters: read.value.list,
		NewestDeadLetter: read.value.facts.NewestDeadLetter, Loaded: r.counters.loaded.Load(), Swapped: r.counters.swaps.Load() > 0,
	}
	if report.Module = sanitize(filepath.Base(r.Config.Module)); r.Deployed {
		report.Module = fmt.Sprint("deployed version ", r.Version)
	}
	if read.err != nil {
		report.ReadError = sanitize(read.err.Error())
	}
	failures, _ := r.counters.recentFailures()
	for _, f := range failures {
		report.Failures = append(report.Failures, Failure{
			Time: f.at, Sequence: f.Sequence, Entity: sanitize(f.Entity), Type: sanitize(f.Type), Attempt: f.Attempt,
			Result: f.Status.String(), Fault: f.Fault, Reason: sanitize(f.Reason), DeadLetter: f.Letter, Digest: f.digest,
		})
	}
	return report
}

func (r *reactor) instances() int {
	if r.Instances == nil {
		return 0
	}
	return r.Instances()
}

func (r *reactor) durableReport(d details) *DurableReport {
	status := d.facts.Status
	if status == nil {
		return nil
	}
	report := &DurableReport{
		Paused: status.Paused, Backlog: status.Pending, InFlight: status.InFlight, Retrying: status.Retrying,
		Redrives: status.Redrives, OldestSeconds: ageOf(d.facts.Oldest).Seconds(),
	}
	for _, b := range status.Bindings {
		report.Hosts = append(report.Hosts, BoundHost{sanitize(b.Host), sanitize(b.Version), b.Standby})
	}
	for _, note := range status.Problems {
		note = sanitize(note)
		repeats := func(p Problem) bool {
			return strings.HasSuffix(note, p.Reason) || p.Kind == condBreaker && strings.HasPrefix(note, breakerIsOpen)
		}
		if !slices.ContainsFunc(r.problems, repeats) {
			report.Notes = append(report.Notes, note)
		}
	}
	return report
}
