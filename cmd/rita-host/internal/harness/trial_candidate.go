package harness

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/host/plugin"
	"github.com/rita-host/rita-host/internal/fixed"
	"github.com/rita-host/rita-host/internal/inmem"
)

// maxRecorded bounds the bytes of one call's requests, NATS calls and state operations, which a
// trial holds and a host does not. Each also counts as recordOverhead bytes.
const (
	maxRecorded    = 256 << 20
	recordOverhead = 512
)

var errRecordFull = fmt.Errorf("%w: try holds at most %d MiB of the requests and state of one call", abi.CodeLimit, maxRecorded>>20)

// record is what one module did in one call.
type record struct {
	result           error
	outcomes         []inmem.Outcome
	requests         []inmem.Request
	calls, publishes []abi.Message
	emits            []abi.Event
	timers           []abi.TimerChange
	writes           map[stateKey]stateValue
	size             int
}

func (r *record) faulted() bool { return failureOf(r.result).Fault != "" }

func (r *record) hasEffects() bool {
	return len(r.requests)+len(r.calls)+len(r.emits)+len(r.publishes)+len(r.timers)+len(r.writes) > 0
}

func (r *record) reserve(size int) error {
	if r.size += size + recordOverhead; r.size > maxRecorded {
		return errRecordFull
	}
	return nil
}

// candidate is one of a trial's two modules. It is also its plugin's services, none of which
// reaches beyond the process, except to read.
type candidate struct {
	plugin    *plugin.Plugin
	reactor   config.Reactor
	rules     Rules
	source    fixed.Source
	state     trialState
	outbox    inmem.Outbox
	publisher inmem.Publisher
	current   *record
}

func loadCandidate(ctx context.Context, module Module, cfg TrialConfig, server *serverReads) (*candidate, error) {
	c := &candidate{reactor: cfg.Reactor, rules: cfg.Rules, state: trialState{server: server, recent: map[stateKey]stateValue{}}}
	grants := cfg.Grants
	grants.Transport, grants.Call, grants.Emitter, grants.Publisher, grants.History = c, c.answer, &c.outbox, &c.publisher, server
	if cfg.Reactor.Grants.Timers {
		grants.Timers = c
	}
	if cfg.Reactor.Grants.KV {
		grants.State = &c.state
	}
	var err error
	c.plugin, err = plugin.Load(fixed.With(ctx, &c.source), module.Wasm, plugin.Config{
		Timeout: cfg.Reactor.Sandbox.Timeout, Memory: cfg.Reactor.Sandbox.Memory, CacheDir: cfg.CacheDir, Logger: slog.New(slog.DiscardHandler), Grants: grants,
	})
	if err != nil {
		return nil, err
	}
	switch events, batches := c.plugin.Handles(); {
	case cfg.Reactor.IsBatched() && !batches:
		err = fmt.Errorf("%s has batch, but the module does not handle batches; give it a handler of batches, or remove the key", cfg.Reactor.Place())
	case !cfg.Reactor.IsBatched() && !events:
		err = fmt.Errorf("the module handles only batches, but %s has no batch; give it a handler of single events, or set the key", cfg.Reactor.Place())
	default:
		return c, nil
	}
	return nil, errors.Join(err, c.plugin.Close())
}

// call delivers the events. The state's writes are in the record, and not yet committed.
func (c *candidate) call(ctx context.Context, events []*abi.Event, number int) *record {
	r := &record{writes: map[stateKey]stateValue{}}
	c.current = r
	c.source.Set(clockOf(events), events[0].IdempotencyKey)
	c.state.begin(r, clockOf(events), number)
	batch := &abi.Batch{Events: events, Order: string(c.reactor.Durable.Order)}
	if c.reactor.IsBatched() {
		r.result = c.plugin.HandleBatch(ctx, batch)
	} else {
		r.result = c.plugin.Handle(ctx, events[0])
	}
	r.outcomes, r.emits, r.publishes = inmem.Outcomes(batch, r.result), c.outbox.Take(), c.publisher.Take()
	return r
}

func (c *candidate) RoundTrip(req *http.Request) (*http.Response, error) {
	seen, err := inmem.ReadRequest(req)
	if err == nil {
		err = c.current.reserve(len(seen.URL) + len(seen.Body) + headerSize(seen.Header))
	}
	if err != nil {
		return nil, err
	}
	c.current.requests = append(c.current.requests, seen)
	return c.rules.forRequest(seen).response(req)
}

func (c *candidate) answer(ctx context.Context, request *abi.Message) (*abi.Message, error) {
	if err := c.current.reserve(len(request.Subject) + len(request.Data) + headerSize(request.Header)); err != nil {
		return nil, err
	}
	c.current.calls = append(c.current.calls, *request)
	return c.rules.forCall(request.Subject).send(ctx, request.Subject)
}

func (c *candidate) ChangeTimers(_ context.Context, changes ...abi.TimerChange) error {
	c.current.timers = append(c.current.timers, changes...)
	return nil
}

func headerSize(header map[string][]string) (size int) {
	for name, values := range header {
		for _, value := range values {
			size += len(name) + len(value)
		}
	}
	return size
}
