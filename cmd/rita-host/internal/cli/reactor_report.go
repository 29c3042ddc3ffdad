package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/deploy"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/verdict"
	"github.com/rita-host/rita-host/host"
)

// ReactorReport is the JSON form of a reactor.
type ReactorReport struct {
	Name        string          `json:"name"`
	Store       string          `json:"store"`
	Tenant      string          `json:"tenant,omitempty"`
	Declared    bool            `json:"declared"`
	Owner       string          `json:"owner,omitempty"`
	Created     time.Time       `json:"created"`
	Paused      bool            `json:"paused"`
	Breaker     *BreakerReport  `json:"breaker,omitempty"`
	Bound       bool            `json:"bound"`
	Backlog     uint64          `json:"backlog"`
	InFlight    int             `json:"in_flight"`
	Retrying    int             `json:"retrying"`
	DeadLetters uint64          `json:"dead_letters"`
	Redrives    uint64          `json:"redrives"`
	Timers      *TimersReport   `json:"timers,omitempty"`
	Module      ModuleReport    `json:"module"`
	Bindings    []BindingReport `json:"bindings"`
	Problems    []string        `json:"problems"`
	Config      json.RawMessage `json:"config"`
	Verdict     verdict.Verdict `json:"verdict"`

	handle *host.Reactor
	status *host.ReactorStatus
}

// BreakerReport is a breaker that is open.
type BreakerReport struct {
	Since  time.Time `json:"since"`
	Reason string    `json:"reason"`
}

// TimersReport is a reactor's timers and schedule. Only reactor info has it.
type TimersReport struct {
	Waiting  uint64    `json:"waiting"`
	Due      uint64    `json:"due"`
	Next     time.Time `json:"next,omitzero"`
	NextTick time.Time `json:"next_tick,omitzero"`
}

// BindingReport is one process that runs a reactor.
type BindingReport struct {
	Host    string `json:"host"`
	Version string `json:"version"`
	Standby bool   `json:"standby"`
	// Deployed is the number of the deployed version that it runs, or 0.
	Deployed int `json:"deployed,omitempty"`
}

// ModuleReport is a reactor's active module.
type ModuleReport struct {
	Source  string `json:"source"`
	Version int    `json:"version,omitempty"`
	Digest  string `json:"digest,omitempty"`
}

// The values of [ModuleReport.Source].
const (
	sourceFile    = "file"
	sourceDeploy  = "deploy"
	sourceNone    = "none" // No host.toml is known to run the consumer.
	sourceUnknown = "unknown"
)

func newModuleReport(record deploy.Record) ModuleReport {
	if v := record.Active(); v.Number != 0 {
		return ModuleReport{sourceDeploy, v.Number, v.Digest}
	}
	return ModuleReport{Source: sourceFile}
}

// report asks the server and the hosts about the reactor. No list in the result is nil,
// so none is null in JSON.
func (t *target) report(ctx context.Context) (*ReactorReport, error) {
	// The tenant's scope shows the filters as the tenant wrote them.
	reactor, err := t.scoped().GetReactor(ctx, t.name)
	if err != nil {
		return nil, err
	}
	// Hosts reply while the status is read, including those that run no module.
	poll, err := t.deploys.PollHosts(t.deployKey())
	if err != nil {
		return nil, err
	}
	defer poll.Close()
	facts, err := verdict.Read(ctx, t.scoped(), reactor)
	s := facts.Status
	if s == nil {
		return nil, err
	} else if err != nil {
		facts.ReadError = err.Error()
	}
	r := &ReactorReport{
		Name: t.name, Store: t.store.Name, Tenant: s.Tenant, Declared: t.isDeclared(), Owner: s.Config.Metadata[config.OwnerKey],
		Created: s.Created.UTC(), Paused: s.Paused, Bound: len(s.Bindings) > 0,
		Backlog: s.Pending, InFlight: s.InFlight, Retrying: s.Retrying, DeadLetters: s.DeadLetters, Redrives: s.Redrives,
		Bindings: []BindingReport{}, Problems: append([]string{}, s.Problems...), Config: config.SettingsJSON(s.Config), handle: reactor, status: s,
	}
	if s.Breaker != nil {
		r.Breaker = &BreakerReport{s.Breaker.Since.UTC(), s.Breaker.Reason}
	}
	if t.diskErr != nil {
		facts.Stalled = t.diskErr.Error()
		r.Problems = append([]string{t.diskErr.Error()}, r.Problems...)
	}
	for _, b := range s.Bindings {
		r.Bindings = append(r.Bindings, BindingReport{Host: b.Host, Version: b.Version, Standby: b.Standby})
	}
	switch record, err := t.deploys.Read(ctx, t.deployKey()); {
	case err != nil:
		r.Module.Source, r.Problems = sourceUnknown, append(r.Problems, err.Error())
	case record.Current != 0 || r.Declared || r.Owner == config.OwnedByFile || r.Owner == config.OwnedByAutoload:
		hosts := poll.Replies(ctx, len(r.Bindings))
		r.addDeployment(record, hosts)
		for _, h := range hosts {
			if h.Status.Digest == "" && h.Status.Problem != "" {
				facts.LoadError = h.Host + ": " + h.Status.Problem
			}
		}
	default:
		r.Module.Source = sourceNone
	}
	if added := r.Problems[len(s.Problems):]; len(added) > 0 {
		facts.Warning = added[0]
	}
	r.Verdict = verdict.Of(verdict.Target{Reactor: t.name, Store: t.store.Name, Config: t.file.Path}, facts, time.Now())
	return r, nil
}

// fullReport adds the timers, which take long to count if there are very many.
func (t *target) fullReport(ctx context.Context) (*ReactorReport, error) {
	r, err := t.report(ctx)
	if err != nil {
		return nil, err
	}
	timers, err := r.handle.Timers(ctx)
	r.Timers = (*TimersReport)(timers)
	if cfg := r.status.Config; timers != nil && timers.Waiting+timers.Due > 0 && !cfg.Timers && cfg.Schedule == "" {
		r.Problems = append(r.Problems, "it has timers, which do not run while they are switched off; set timers = true")
	}
	return r, err
}

// addDeployment adds the active module, the version that each binding runs, and a
// problem for each host that does not run the active one or differs from the durable.
func (r *ReactorReport) addDeployment(record deploy.Record, hosts []deploy.HostReply) {
	r.Module = newModuleReport(record)
	for i, b := range r.Bindings {
		if b.Version == r.Module.Digest {
			r.Bindings[i].Deployed = r.Module.Version
		}
		for _, h := range hosts {
			if h.Host == b.Host && h.Status.Digest == b.Version {
				r.Bindings[i].Deployed = h.Status.Version
			}
		}
	}
	for _, h := range hosts {
		if h.Status.Problem != "" {
			r.Problems = append(r.Problems, h.Host+": "+h.Status.Problem)
		} else if h.Status.Change != record.Change {
			r.Problems = append(r.Problems, fmt.Sprintf("%s: it has not switched to %v yet", h.Host, record.Active()))
		}
		for _, difference := range h.Status.Differences {
			r.Problems = append(r.Problems, h.Host+": "+difference)
		}
	}
}

var reactorTable = listFormat[*ReactorReport]{
	header: row("NAME", "STORE", "BACKLOG", "IN FLIGHT", "RETRYING", "DEAD LETTERS", "REDRIVES", "BOUND", "STATE", "MODULE"),
	empty:  "no reactors",
	item: func(r *ReactorReport) string {
		store, bound, state, module := r.Store, "no", string(r.Verdict.State), r.Module.Source
		if r.Tenant != "" {
			store += "/" + r.Tenant
		}
		if len(r.Bindings) > 1 {
			bound = fmt.Sprintf("yes (%d)", len(r.Bindings))
		} else if r.Bound {
			bound = "yes"
		}
		if module == sourceDeploy {
			module = fmt.Sprintf("deployed v%d", r.Module.Version)
		}
		return row(r.Name, store, fmt.Sprint(r.Backlog), fmt.Sprint(r.InFlight), fmt.Sprint(r.Retrying), fmt.Sprint(r.DeadLetters), fmt.Sprint(r.Redrives), bound, state, module)
	},
}

// explanations returns the problems, after the verdict's reason where they do not give it.
func (r *ReactorReport) explanations() []string {
	if v := r.Verdict; slices.Contains([]verdict.State{verdict.Failing, verdict.Behind, verdict.DeadLetters, verdict.Unknown}, v.State) {
		return append([]string{strings.TrimSuffix(v.Reason+": "+v.Detail, ": ")}, r.Problems...)
	}
	return r.Problems
}

// printProblems prints each distinct problem once, after the first reactors that have it.
func printProblems(w io.Writer, reports []*ReactorReport) error {
	const maxNames = 3
	var problems []string
	namesOf := map[string][]string{}
	for _, r := range reports {
		for _, problem := range r.explanations() {
			if namesOf[problem] == nil {
				problems = append(problems, problem)
			}
			namesOf[problem] = append(namesOf[problem], r.Name)
		}
	}
	if len(problems) == 0 {
		return nil
	}
	var lines strings.Builder
	for _, problem := range problems {
		names := namesOf[problem]
		who := strings.Join(names[:min(len(names), maxNames)], ", ")
		if len(names) > maxNames {
			who += fmt.Sprintf(" and %d more", len(names)-maxNames)
		}
		lines.WriteString(text.Escape(who+": "+problem) + "\n")
	}
	_, err := fmt.Fprint(w, "\n", lines.String())
	return err
}

var reactorDetails = listFormat[*ReactorReport]{item: func(r *ReactorReport) string {
	var d details
	d.add("reactor", r.Name)
	d.add("store", r.Store)
	d.add("tenant", r.Tenant)
	d.add("owner", cmp.Or(r.Owner, "another tool"))
	d.add("created", formatTime(r.Created))
	switch r.Module.Source {
	case sourceDeploy:
		d.add("module", fmt.Sprintf("deployed version %d, %s", r.Module.Version, r.Module.Digest))
	case sourceFile:
		d.add("module", "the local file of each host")
	default:
		d.add("module", r.Module.Source)
	}
	d.WriteString("\n")
	for _, s := range config.Settings {
		d.add(s.Key, s.Lines(r.status.Config)...)
	}
	d.WriteString("\n")
	d.add("backlog", fmt.Sprint(r.Backlog))
	d.add("in flight", fmt.Sprint(r.InFlight))
	d.add("retrying", fmt.Sprint(r.Retrying))
	d.add("dead letters", fmt.Sprint(r.DeadLetters))
	d.add("redrives", fmt.Sprint(r.Redrives))
	if timers := r.Timers; timers != nil {
		d.add("timers waiting", fmt.Sprint(timers.Waiting))
		d.add("timers due", fmt.Sprint(timers.Due))
		if !timers.Next.IsZero() {
			d.add("next timer", formatTime(timers.Next))
		}
		if !timers.NextTick.IsZero() {
			d.add("next tick", formatTime(timers.NextTick))
		}
	}
	if r.Breaker != nil {
		d.add("breaker open", "since "+formatTime(r.Breaker.Since)) // The problems say why.
	}
	var bindings []string
	for _, b := range r.Bindings {
		line := b.Host
		if b.Version != "" {
			line += ", version " + b.Version
		}
		if b.Deployed != 0 {
			line += fmt.Sprintf(" (deployed version %d)", b.Deployed)
		} else if r.Module.Source == sourceDeploy {
			line += " (not deployed)"
		}
		if b.Standby {
			line += ", standing by"
		}
		bindings = append(bindings, line)
	}
	d.add("bound to", orElse(bindings, "nothing")...)
	d.add("problems", orElse(r.explanations(), "none")...)
	return d.String()
}}

func orElse(lines []string, fallback string) []string {
	if len(lines) == 0 {
		return []string{fallback}
	}
	return lines
}
