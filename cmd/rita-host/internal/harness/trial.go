package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/host/plugin"
	"github.com/rita-host/rita-host/internal/limit"
	"github.com/rita-host/rita-host/internal/mask"
)

// maxExamined bounds the differing calls that are followed by new instances, or written as cases.
// Starting an instance can take far longer than an event.
const maxExamined = 1000

// Module is a module's code, with the name that errors give it.
type Module struct {
	Name string
	Wasm []byte
}

// TrialConfig describes a [Trial].
type TrialConfig struct {
	Active, New Module
	Reactor     config.Reactor
	Grants      plugin.Grants
	// Secrets masks the report.
	Secrets mask.Masker
	Rules   Rules
	// State is nil if the server has none for the reactor.
	State   StateReader
	History plugin.History
	// Cases, if set, receives a test case for each call that differs.
	Cases    io.Writer
	CacheDir string
}

// Trial runs the same events through two modules, and compares what they do.
type Trial struct {
	cfg             TrialConfig
	server          serverReads
	active, changed *candidate
	report          Report
	// batch holds the events of the next call, which have batchSize bytes of data.
	batch     []*abi.Event
	batchSize int64
	casesSize int
}

// NewTrial loads both modules. The caller must close the trial.
func NewTrial(ctx context.Context, cfg TrialConfig) (t *Trial, err error) {
	cfg.Rules = cfg.Rules.withDefaults()
	t = &Trial{cfg: cfg, server: serverReads{state: cfg.State, history: cfg.History}, report: newReport(cfg)}
	if t.active, err = loadCandidate(ctx, cfg.Active, cfg, &t.server); err != nil {
		return nil, fmt.Errorf("%s: %w", cfg.Active.Name, err)
	}
	if t.changed, err = loadCandidate(ctx, cfg.New, cfg, &t.server); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", cfg.New.Name, err), t.active.plugin.Close())
	}
	t.restart()
	return t, nil
}

// Close frees the modules.
func (t *Trial) Close() error { return errors.Join(t.active.plugin.Close(), t.changed.plugin.Close()) }

// Report returns the result so far.
func (t *Trial) Report() *Report { return &t.report }

// Add runs an event, or keeps it until its batch is full.
func (t *Trial) Add(ctx context.Context, ev *abi.Event) error {
	limits, size := t.cfg.Reactor.Batch, int64(len(ev.Data))
	if t.batchSize+size > cmp.Or(limits.MaxBytes, limit.DefaultBatchBytes) {
		if err := t.Flush(ctx); err != nil {
			return err
		}
	}
	if t.batch, t.batchSize = append(t.batch, ev), t.batchSize+size; len(t.batch) < limits.Max {
		return nil
	}
	return t.Flush(ctx)
}

// Flush runs the events that wait for their batch to fill.
func (t *Trial) Flush(ctx context.Context) error {
	batch := t.batch
	t.batch, t.batchSize = nil, 0
	t.report.Events += len(batch)
	return t.run(ctx, batch)
}

func (t *Trial) restart() {
	t.active.source.Restart()
	t.changed.source.Restart()
}

// run makes one call of each module, and then those that a host would make for the same events.
func (t *Trial) run(ctx context.Context, events []*abi.Event) error {
	if len(events) == 0 {
		return nil
	}
	t.report.Calls++
	t.server.begin(ctx)
	was, now := t.active.call(ctx, events, t.report.Calls), t.changed.call(ctx, events, t.report.Calls)
	if err := t.server.failure(); err != nil {
		return err
	}
	if was.faulted() || now.faulted() {
		t.restart()
	}
	found := compareCalls(t.cfg.Secrets, events, was, now)
	t.report.addDifferences(events, found)
	if len(found) > 0 && t.report.Differing <= maxExamined {
		if err := t.writeCase(ctx, events, now); err != nil {
			return err
		}
		// The guests may have drawn unequally from their own random generators, which would make
		// later events differ too.
		t.restart()
	}
	t.active.state.commit(was.writes)
	t.changed.state.commit(now.writes)
	if max(t.active.state.size, t.changed.state.size) > keptStateSize/2 {
		t.report.ForgotState = t.active.state.older != nil
		t.active.state.dropOlder()
		t.changed.state.dropOlder()
	}

	var again []*abi.Event
	for i, ev := range events {
		if was.outcomes[i].Rerun && now.outcomes[i].Rerun {
			again = append(again, ev)
		} else {
			t.report.addStatuses(was.outcomes[i], now.outcomes[i])
		}
	}
	t.report.addEffects(was, now)
	if t.server.foundState() && !was.hasEffects() && !now.hasEffects() {
		t.report.StoppedAtState++
	}
	if len(again) == len(events) { // A fault splits a batch.
		if err := t.run(ctx, again[:len(again)/2]); err != nil {
			return err
		}
		again = again[len(again)/2:]
	}
	return t.run(ctx, again)
}

// clockOf returns the time at which a call is taken to run: that of its latest event.
func clockOf(events []*abi.Event) time.Time {
	latest := slices.MaxFunc(events, func(a, b *abi.Event) int { return a.Time.Compare(b.Time) }).Time
	if latest.Unix() <= 0 {
		return time.Unix(1, 0)
	}
	return latest
}
