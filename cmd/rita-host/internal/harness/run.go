package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/host/plugin"
	"github.com/rita-host/rita-host/internal/fixed"
	"github.com/rita-host/rita-host/internal/inmem"
	"github.com/rita-host/rita-host/internal/limit"
	"github.com/rita-host/rita-host/internal/mask"
	"github.com/rita-host/rita-host/internal/rita"
)

// Runner is one loaded module, with the state that its cases share.
type Runner struct {
	plugin  *plugin.Plugin
	secrets mask.Masker
	// batched makes a case of one event a batch of one.
	batched bool
	reactor config.Reactor
	// state is nil unless it is granted.
	state     *inmem.State
	history   *inmem.History
	timers    *inmem.Timers
	outbox    inmem.Outbox
	publisher inmem.Publisher
	calls     fakeResponder
	logs      inmem.Recorder
	http      fakeTransport
	source    fixed.Source
	// clock is that of the current case.
	clock time.Time
	// logLimiter mirrors the sandbox's rate limit on log lines, keeping one call's lines in reserve.
	logLimiter *rate.Limiter
}

// Load loads a module with a reactor's limits and its resolved grants.
func Load(ctx context.Context, wasm []byte, reactor config.Reactor, grants plugin.Grants, cacheDir string) (*Runner, error) {
	r := &Runner{
		reactor:    reactor,
		history:    inmem.NewHistory(reactor.Store.Layout()),
		secrets:    mask.ForGrants(grants.Secrets, grants.HTTPHeaders),
		logLimiter: rate.NewLimiter(limit.LogLinesPerSecond, limit.LogLinesPerSecond-limit.LogLinesPerCall),
	}
	grants.Transport, grants.Emitter = &r.http, &r.outbox
	grants.History, grants.Publisher, grants.Call = r.history, &r.publisher, r.calls.answer
	if r.timers = inmem.NewTimers(r.history); reactor.Grants.Timers {
		grants.Timers = r.timers
	}
	if reactor.Grants.KV {
		r.state = inmem.NewState(cmp.Or(reactor.Grants.KVQuota, limit.DefaultStateQuota), "kv_quota")
		grants.State = r.state
	}
	var err error
	r.plugin, err = plugin.Load(fixed.With(ctx, &r.source), wasm, plugin.Config{
		Timeout: reactor.Sandbox.Timeout, Memory: reactor.Sandbox.Memory, CacheDir: cacheDir, Logger: slog.New(&r.logs), Grants: grants,
	})
	if lines := describeLogs(r.logs.Take()); err != nil {
		return nil, errors.New(strings.Join(slices.Insert(lines, 0, err.Error()), "\n"))
	}
	handlesEvents, handlesBatches := r.plugin.Handles()
	if reactor.IsBatched() && !handlesBatches {
		err := fmt.Errorf("%s has batch, but the module does not handle batches; remove the key, or register a handler of batches, in Go by sdk.HandleBatch", reactor.Place())
		return nil, errors.Join(err, r.Close())
	}
	r.batched = reactor.IsBatched() || !handlesEvents
	return r, nil
}

// Batched reports whether a case of one event goes to the module's handler of batches.
func (r *Runner) Batched() bool { return r.batched }

// UseRules makes the rules answer what a case has no reply for.
func (r *Runner) UseRules(rules Rules) { r.http.rules, r.calls.rules = rules, rules }

// setClock gives a case with a clock a new instance, so that it does not depend on earlier cases.
func (r *Runner) setClock(c *Case) {
	if !c.clock.IsZero() || r.source.IsSet() {
		r.source.Restart()
	}
	r.clock = c.clock
	r.source.Set(time.Time{}, "")
	if !c.clock.IsZero() {
		r.source.Set(c.clock, c.entries()[0].event.IdempotencyKey)
		r.timers.ForgetOrder()
	}
}

// Close frees the module.
func (r *Runner) Close() error { return r.plugin.Close() }

// Run runs one case that [Complete] has filled in.
func (r *Runner) Run(ctx context.Context, c *Case) Result {
	result := Result{Name: c.name, Line: c.line, Outcome: Passed}
	if c.isSkipped() {
		result.Outcome, result.Reason = Skipped, fmt.Sprintf("it is %s, so it reaches no handler: %s", c.deadLetter.cause, c.deadLetter.reason)
		return result
	}
	d := &differences{secrets: r.secrets}
	if _, handlesBatches := r.plugin.Handles(); c.batch != nil && !handlesBatches {
		d.add("batch", "a module that does not handle batches", "a handler of batches, in Go by sdk.HandleBatch")
		result.Outcome, result.Differences = Failed, d.found
		return result
	}
	if len(c.expect.logs) > 0 {
		// Cases can log faster than the rate limit allows, and a dropped line would fail this case.
		_ = r.logLimiter.Wait(ctx) // If ctx has ended, so will the delivery.
	}
	r.setClock(c)
	r.http.begin(c.replies)
	r.calls.begin(c.callReplies)
	var got observed
	var outcomes []inmem.Outcome
	var err error
	delivers := len(c.entries()) > 0
	if delivers {
		r.wait(ctx, d, c, &got, &result.Effects)
		r.prepare(ctx, d, c)
		outcomes, err = r.deliver(ctx, c)
		r.collect(&got, &result.Effects)
	} else {
		r.prepare(ctx, d, c)
		r.wait(ctx, d, c, &got, &result.Effects)
	}

	got.emits, got.logs, got.requests = r.outbox.Take(), r.logs.Take(), r.http.end(d)
	r.calls.end(d)
	r.logLimiter.ReserveN(time.Now(), min(len(got.logs), r.logLimiter.Burst()))
	if r.state != nil && c.expect.state != nil {
		got.state = r.state.Values(c.tenant)
	}
	if delivers {
		c.expect.checkStatus(d, "", err)
		result.Status, result.Reason, result.Fault = abi.StatusOf(err).String(), failureOf(err).Reason, failureOf(err).Fault
	}
	c.expect.check(d, got)
	result.Events = c.checkBatch(d, outcomes)
	for _, line := range got.logs {
		if line.Message == rita.MislabelWarning || line.Message == rita.NoRegistryWarning {
			result.Warnings = append(result.Warnings, line.Message)
		}
	}
	if len(d.found) > 0 {
		result.Outcome, result.Differences, result.Omitted, result.Logs = Failed, d.found, d.omitted, describeLogs(got.logs)
	}
	return result
}

// deliver returns the call's result, and for a batch case each event's outcome.
func (r *Runner) deliver(ctx context.Context, c *Case) ([]inmem.Outcome, error) {
	r.timers.BeginDelivery()
	r.store(c.entries())
	if c.batch == nil && !r.batched {
		return nil, r.plugin.Handle(ctx, c.event)
	}
	batch := &abi.Batch{Order: string(r.reactor.Durable.Order)}
	for _, entry := range c.entries() {
		batch.Events = append(batch.Events, entry.event)
	}
	err := r.plugin.HandleBatch(ctx, batch)
	outcomes := inmem.Outcomes(batch, err)
	if c.batch == nil {
		return nil, outcomes[0].Err
	}
	return outcomes, err
}

// store adds the events of cases to the history.
func (r *Runner) store(entries []*Case) {
	for _, entry := range entries {
		entry.completeTime(r.clock)
		r.history.Add(entry.event)
	}
}

// collect takes the calls, publishes and timer changes of the last delivery.
func (r *Runner) collect(got *observed, shown *Effects) {
	calls, publishes, timers := r.calls.requests.Take(), r.publisher.Take(), r.timers.Take()
	got.calls, got.publishes, got.timers = append(got.calls, calls...), append(got.publishes, publishes...), append(got.timers, timers...)
	shown.addMessages(r.secrets, &shown.Calls, "called", calls)
	shown.addMessages(r.secrets, &shown.Publishes, "published", publishes)
	shown.addTimers(r.secrets, timers)
}

// prepare stores the case's history and state.
func (r *Runner) prepare(ctx context.Context, d *differences, c *Case) {
	if len(c.history) > 0 && len(r.reactor.Grants.AllowRead) == 0 {
		d.add("history", "history is not granted", "allow_read for the reactor in host.toml")
	}
	r.store(c.history)
	if r.state == nil {
		if len(c.state) > 0 || len(c.expect.state) > 0 {
			d.add("state", "state is not granted", "kv = true for the reactor in host.toml")
		}
		return
	}
	for _, key := range slices.Sorted(maps.Keys(c.state)) {
		var err error
		if value := c.state[key]; value == nil {
			err = r.state.Delete(ctx, c.tenant, key)
		} else {
			_, err = r.state.Put(ctx, c.tenant, abi.Write{Key: key, Value: []byte(*value)})
		}
		if err != nil {
			d.add(member("state", key), err.Error(), "room in kv_quota to set it before the delivery")
		}
	}
}

func describeLogs(lines []inmem.Log) (described []string) {
	for _, line := range lines {
		described = append(described, strings.TrimSuffix(line.Level.String()+" "+logText(line)+"\n"+line.Stack, "\n"))
	}
	return described
}
