package dispatch

import (
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host/internal/settle"
)

// processor makes the handler's calls on a pool of workers. A handler of single events
// gets batches of one.
type processor struct {
	recent    recentEvents
	cfg       *Config
	health    *health
	log       *outcomeLogger
	limiter   *rateLimiter
	isolator  *isolator
	breaker   *breaker
	keys      *keyLocks
	skips     skips
	retention *retentionWatcher
	replays   *replays
	workers   *pool[[]job]
	calls     sync.Pool
}

// call is one call of the handler. Its memory is reused.
type call struct {
	// attempts has the jobs in their order, and running those that the handler gets.
	attempts []attempt
	running  []*attempt
	// events are those of running. With ReuseEvents they point into lent.
	events []*abi.Event
	lent   []abi.Event
	// fault is true if the handler has crashed or was stopped.
	fault bool
	ramp  *ramp
}

func newProcessor(b *Binding) *processor {
	cfg := &b.cfg
	p := &processor{
		cfg: cfg, health: b.health, retention: b.retention, replays: b.replays,
		log: newOutcomeLogger(b.logger), limiter: newRateLimiter(cfg.PerSecond), keys: newKeyLocks(cfg),
		isolator: &isolator{cfg: cfg, own: newRunLock(), suspects: sharedOn(b.conn()).suspects},
	}
	p.calls.New = func() any { return new(call) }
	p.workers = newPool(cfg.Workers, p.process)
	p.breaker = newBreaker(b, p.workers)
	return p
}

func (p *processor) close() {
	p.workers.close()
	p.log.flush()
}

func (p *processor) process(jobs []job) {
	c := p.calls.Get().(*call)
	defer p.end(c) // It is deferred because the handler may call runtime.Goexit.
	if p.prepareAll(c, jobs); len(c.running) == 0 {
		return
	}
	first := c.running[0]
	step := stepRequeue
	if p.awaitState(first) {
		step = p.breaker.admit(c)
	}
	if step == stepInvoke && !p.limiter.admit(first) {
		step = stepRequeue
	}
	if step == stepInvoke {
		defer p.keys.unlock(c, p.keys.lock(c))
		step = p.isolator.admit(c.running)
	}
	if step == stepInvoke {
		step = p.recheckTimers(c)
	}
	for _, a := range c.running {
		a.step = step
	}
	if step == stepInvoke {
		p.invoke(c)
	}
}

// prepareAll fills in the call. It leaves out the ordered jobs behind one that cannot run.
func (p *processor) prepareAll(c *call, jobs []job) {
	if cap(c.attempts) < len(jobs) {
		c.attempts = make([]attempt, 0, len(jobs))
		if p.cfg.ReuseEvents {
			c.lent = make([]abi.Event, len(jobs))
		}
	}
	var stopped map[string]bool
	for i := range jobs {
		if stopped[jobs[i].key] {
			continue
		}
		c.attempts = c.attempts[:len(c.attempts)+1]
		a := &c.attempts[len(c.attempts)-1]
		a.job = jobs[i]
		var ev *abi.Event
		if p.cfg.ReuseEvents {
			ev = &c.lent[len(c.events)]
		} else {
			ev = new(abi.Event)
		}
		if a.step = p.prepare(a, ev); a.step == stepInvoke {
			c.running, c.events = append(c.running, a), append(c.events, ev)
		} else if a.session != nil && a.step != stepDrop {
			a.session.putBackLater(a.job)
			stopped = with(stopped, a.key, true)
		}
	}
}

// with sets a key of a map that may be nil.
func with[V any](m map[string]V, key string, value V) map[string]V {
	if m == nil {
		m = map[string]V{}
	}
	m[key] = value
	return m
}

// invoke calls the handler and sets the outcomes, also after a panic or runtime.Goexit.
func (p *processor) invoke(c *call) {
	first, returned := c.running[0], false
	var outcome settle.Outcome
	var batch *abi.Batch
	defer func() {
		if !returned {
			reason := "the handler ended its goroutine"
			if value := recover(); value != nil {
				reason = fmt.Sprint("panic: ", value)
			}
			outcome = settle.Outcome{Status: abi.Nak, Reason: reason, Fault: abi.FaultPanic}
			first.stack = debug.Stack()
		}
		c.fault = outcome.Fault != ""
		interrupted := first.handlerCtx.Err() != nil
		for i, a := range c.running {
			if a.outcome = outcome; batch != nil && !c.fault && batch.Err(i) != nil {
				a.outcome = settle.OutcomeOf(batch.Err(i))
			}
			a.outcome.Interrupted, a.delivery.HasRun = interrupted, true
		}
	}()
	if p.cfg.Batch.Max == 0 {
		outcome = settle.OutcomeOf(p.cfg.Handler(first.handlerCtx, c.events[0]))
	} else {
		batch = &abi.Batch{Events: append([]*abi.Event(nil), c.events...), Order: p.cfg.Order}
		outcome = settle.OutcomeOf(p.cfg.BatchHandler(first.handlerCtx, batch))
	}
	returned = true
}

// end splits the call or finishes its attempts, and frees what it holds.
func (p *processor) end(c *call) {
	verdict := settle.Count
	if len(c.running) > 0 {
		first := c.running[0]
		// This comes before the acks, at which the source reads the limiter's maxHeld.
		p.limiter.release(first)
		defer p.isolator.release(first.isolation)
		if c.fault && len(c.running) > 1 && !first.outcome.Interrupted {
			verdict = settle.Split
		} else if first.step == stepInvoke {
			verdict = p.breaker.record(c)
		}
		c.ramp.release()
	}
	// The halves would run at once, so a batch that has asked for a delay is held for that instead.
	if verdict == settle.Split && (c.fault || c.running[0].outcome.Delay == 0) {
		p.split(c)
	} else {
		p.finishAll(c, verdict != settle.Count)
	}
	clear(c.attempts)
	clear(c.events)
	*c = call{attempts: c.attempts[:0], running: c.running[:0], events: c.events[:0], lent: c.lent}
	p.calls.Put(c)
}

// finishAll ends each attempt. After an ordered one has failed, the later ones of its key run
// again, as the handler may have left them out. Only a Term behind Terms stands.
func (p *processor) finishAll(c *call, hold bool) {
	const terminated, takenBack = 1, 2
	var keys map[string]int
	for i := range c.attempts {
		a := &c.attempts[i]
		if a.session != nil && len(c.attempts) > 1 {
			hasOutcome := a.step == stepInvoke || a.step == stepSettle
			switch {
			case keys[a.key] == takenBack:
				continue
			case hasOutcome && a.outcome.Status == abi.Term:
				keys = with(keys, a.key, terminated)
			case keys[a.key] == terminated:
				a.route.putBack(a.job)
				keys[a.key] = takenBack
				continue
			case a.step != stepDrop && (!hasOutcome || a.outcome.Status != abi.Ack):
				a.session.putBackLater(a.job)
				keys = with(keys, a.key, takenBack)
			}
		}
		p.finish(a, hold)
	}
}
