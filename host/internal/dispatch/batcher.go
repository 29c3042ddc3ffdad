package dispatch

import (
	"sync"
	"time"
)

// batchTick is how long an overdue batch still takes the events that arrive together, and
// how often it then looks for a free worker.
const batchTick = 10 * time.Millisecond

// Batch says when a batch is complete. Max is 0 for a handler of single events.
type Batch struct {
	Max, MaxBytes int
	Wait          time.Duration
}

// batcher collects a route's jobs, and submits them to the workers a call at a time. Its
// methods need the route's lock, except drain.
type batcher struct {
	Batch
	processor *processor
	lock      sync.Locker

	jobs  []job
	bytes int
	// keys has those of the jobs, if they are ordered.
	keys  map[string]struct{}
	due   time.Time
	timer *time.Timer
}

func newBatcher(p *processor, lock sync.Locker) *batcher {
	b := &batcher{Batch: p.cfg.Batch, processor: p, lock: lock, keys: map[string]struct{}{}}
	b.timer = time.AfterFunc(time.Hour, b.onTimer)
	b.timer.Stop()
	return b
}

// stamp starts a new job's wait.
func (b *batcher) stamp(j *job) {
	if b.Max > 0 && !j.isTimer { // A timer has waited already.
		j.arrived = time.Now()
	}
}

// has reports whether the next batch has jobs of this key.
func (b *batcher) has(key string) bool {
	_, found := b.keys[key]
	return found
}

// mayJoin reports whether a job can join the batch that is being collected. If that has no
// room for the job, it leaves. It also leaves before a timer, which its events may cancel.
func (b *batcher) mayJoin(j job) bool {
	if j.isTimer || b.bytes+j.size > b.MaxBytes {
		b.flush()
		return false
	}
	return !b.processor.isolator.needsOwnCall(&j)
}

// add takes a job whose key is in no other batch.
func (b *batcher) add(j job) {
	b.processor.breaker.correctAttempt(&j)
	if b.Max == 0 || j.size > b.MaxBytes || b.processor.isolator.needsOwnCall(&j) || b.processor.skips.has(j.sequence) {
		b.processor.workers.submit([]job{j})
		return
	}
	if b.bytes+j.size > b.MaxBytes {
		b.flush()
	}
	b.join(j)
}

func (b *batcher) join(j job) {
	if due := j.arrived.Add(b.Wait); len(b.jobs) == 0 || due.Before(b.due) {
		b.due = due
		b.timer.Reset(max(time.Until(due), min(b.Wait, batchTick)))
	}
	b.jobs, b.bytes = append(b.jobs, j), b.bytes+j.size
	if j.session != nil {
		b.keys[j.key] = struct{}{}
	}
	if len(b.jobs) == b.Max {
		b.flush()
	}
}

func (b *batcher) flush() {
	if len(b.jobs) == 0 {
		return
	}
	b.timer.Stop()
	b.processor.workers.submit(b.jobs)
	b.jobs, b.bytes = make([]job, 0, len(b.jobs)), 0
	clear(b.keys)
}

// onTimer sends a short batch, unless it can still grow while it waits for a worker.
func (b *batcher) onTimer() {
	b.lock.Lock()
	defer b.lock.Unlock()
	if len(b.jobs) > 0 && b.processor.workers.load() >= b.processor.cfg.Workers {
		b.timer.Reset(batchTick)
	} else {
		b.flush()
	}
}

// drain sends the short batch, and ends the wait for the events that were already requested.
func (b *batcher) drain() {
	b.lock.Lock()
	defer b.lock.Unlock()
	b.Wait = min(b.Wait, batchTick)
	b.flush()
}
