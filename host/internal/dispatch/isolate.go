package dispatch

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host/internal/settle"
)

// The weights with which a runLock is taken.
const shared, exclusive = 1, math.MaxInt32

// progressStoredAfter is well above the 100 ms after which the server stores a durable's progress.
const progressStoredAfter = time.Second

// runLock is a read-write lock whose waits end with a context.
type runLock struct{ *semaphore.Weighted }

func newRunLock() runLock { return runLock{semaphore.NewWeighted(exclusive)} }

// lock takes a free lock even if ctx has ended, so that a drain finishes its events.
func (l runLock) lock(ctx context.Context, weight int64) bool {
	return l.TryAcquire(weight) || l.Acquire(ctx, weight) == nil
}

// isolator finds the event that kills the host. A suspect that runs alone excludes every
// other event of its binding, and the inherited events of the connection's other bindings.
type isolator struct {
	cfg           *Config
	own, suspects runLock
	// harmless has the deliveries' keys of inherited events that have run here and will be retried.
	harmless sync.Map
	// faulted has those of events that have ended in a fault and will be retried, which would
	// split every batch that they joined.
	faulted sync.Map
	// firstProgress is when an event that looked new first ended.
	firstProgress atomic.Pointer[time.Time]
}

// isolation is what an attempt holds of an isolator.
type isolation struct {
	ownWeight, suspectsWeight int64
	inherited, marked         bool
}

func (i *isolator) wasUnfinished(j *job) bool {
	return j.delivery.Deliveries > 1 && (!j.isLive() || j.sequence <= i.cfg.LastInherited)
}

// isInherited reports whether an event may have killed the previous process.
func (i *isolator) isInherited(j *job) bool {
	if !i.wasUnfinished(j) && !i.mayBeForgotten() {
		return false
	}
	_, hasRun := i.harmless.Load(j.markKey())
	return !hasRun
}

// isPastLimit is false for an ordered event, whose attempts no crash uses up.
func (i *isolator) isPastLimit(j *job) bool {
	return j.session == nil && i.cfg.Policy.PastLimit(j.delivery.Attempt)
}

func (i *isolator) isSuspect(j *job) bool {
	return settle.IsSuspect(i.isPastLimit(j), i.isInherited(j), i.cfg.ServerCrashed, j.delivery.Attempt)
}

// needsOwnCall reports whether a job must not be in a batch with others.
func (i *isolator) needsOwnCall(j *job) bool {
	if j.delivery.Deliveries > 1 || j.delivery.HasRun {
		if _, faulted := i.faulted.Load(j.markKey()); faulted {
			return true
		}
	}
	return i.isSuspect(j)
}

// mayBeForgotten reports whether an event that looks new may have run just before the server
// crashed. That ends once some progress is stored, so each further crash comes nearer to its cause.
func (i *isolator) mayBeForgotten() bool {
	if !i.cfg.ServerCrashed {
		return false
	}
	first := i.firstProgress.Load()
	return first == nil || time.Since(*first) < progressStoredAfter
}

// admit waits until a call may run, and has its first attempt hold the locks. The caller must
// call unmark and release, whatever the result.
func (i *isolator) admit(attempts []*attempt) nextStep {
	a, anyInherited := attempts[0], false
	for _, each := range attempts {
		each.inherited = i.isInherited(&each.job)
		anyInherited = anyInherited || each.inherited
	}
	if len(attempts) > 1 || !i.isSuspect(&a.job) {
		return i.lock(a, shared, anyInherited)
	}
	// While marks cannot be read or written, the event only gets more runs.
	mark, err := i.cfg.Store.ReadMark(a.handlerCtx, a.markKey())
	weight := int64(shared)
	switch (settle.Suspect{PastLimit: i.isPastLimit(&a.job), Marked: err == nil, CrashesAlone: mark.RunsAlone}).Isolation() {
	case settle.GiveUp:
		a.marked = true
		a.outcome = settle.Outcome{Status: abi.Nak, NoRetry: true, Reason: "a host died or lost its connection while it ran only this event"}
		return stepSettle
	case settle.RunAlone:
		weight = exclusive
		mark.RunsAlone++
	case settle.RunMarked:
	}
	if i.lock(a, weight, a.inherited) == stepRequeue {
		return stepRequeue
	}
	if err == nil {
		i.cfg.Source.Logger.Warn("a host died while this event ran; it now runs alone", "seq", a.sequence)
	}
	a.marked = true
	_ = i.cfg.Store.PutMark(a.handlerCtx, a.markKey(), mark)
	return stepInvoke
}

func (i *isolator) lock(a *attempt, weight int64, inherited bool) nextStep {
	if !i.own.lock(a.waitCtx, weight) {
		return stepRequeue
	}
	if a.ownWeight = weight; inherited || weight == exclusive {
		if !i.suspects.lock(a.waitCtx, weight) {
			return stepRequeue
		}
		a.suspectsWeight = weight
	}
	return stepInvoke
}

// unmark records that the attempt has not killed the host.
func (i *isolator) unmark(a *attempt, decision settle.Decision) {
	if a.marked {
		_ = i.cfg.Store.DeleteMark(context.WithoutCancel(a.handlerCtx), a.markKey()) // It also expires.
		if !i.wasUnfinished(&a.job) {
			i.firstProgress.CompareAndSwap(nil, new(time.Now()))
		}
	}
	if decision.Action.Final() && a.redelivered {
		i.harmless.Delete(a.markKey())
		i.faulted.Delete(a.markKey())
	} else if decision.Action == settle.Retry || decision.Action == settle.Hold {
		if a.inherited {
			i.harmless.Store(a.markKey(), nil)
		}
		if a.outcome.Fault != "" && i.cfg.Batch.Max > 0 {
			i.faulted.Store(a.markKey(), nil)
		}
	}
}

func (i *isolator) release(a isolation) {
	if a.suspectsWeight > 0 {
		i.suspects.Release(a.suspectsWeight)
	}
	if a.ownWeight > 0 {
		i.own.Release(a.ownWeight)
	}
}
