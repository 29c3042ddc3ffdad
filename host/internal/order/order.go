// Package order decides which events may run, so that those of one key run in
// sequence. It uses neither NATS nor a clock.
package order

import (
	"cmp"
	"container/heap"
	"slices"
	"time"
)

// Job is a queued event.
type Job[T any] struct {
	// Sequence is that of its delivery, and Position that of its event. They differ for a
	// redrive and a timer.
	Sequence, Position uint64
	Key                string
	// NotBefore is the end of its backoff.
	NotBefore time.Time
	Value     T
}

// queue holds the jobs of one key by position.
type queue[T any] struct {
	jobs []Job[T]
	// running counts the first jobs, which have started together.
	running int
	// index is its place in idleQueues while none runs.
	index int
}

// Scheduler orders the events of one unbroken series of deliveries. It is not safe for
// concurrent use.
//
// At its start, events that were delivered earlier may still be unacknowledged, and
// their keys are unknown. So no job starts until all of them have been redelivered.
type Scheduler[T any] struct {
	lastDelivered uint64
	missing       int
	// buffered has the jobs that were added while older events were missing.
	buffered []Job[T]

	queues map[string]*queue[T]
	// idle has the queues that are not running, the soonest due first.
	idle idleQueues[T]
	size int
}

// New returns a scheduler for a durable that has delivered events up to the stream
// sequence lastDelivered. Later events must be added in sequence.
func New[T any](numAckPending int, lastDelivered uint64) *Scheduler[T] {
	return &Scheduler[T]{lastDelivered: lastDelivered, missing: numAckPending, queues: map[string]*queue[T]{}}
}

// Missing returns how many of the older events have not been redelivered yet.
func (s *Scheduler[T]) Missing() int { return s.missing }

// Len returns the number of jobs that are not done.
func (s *Scheduler[T]) Len() int { return s.size }

// Add queues a job whose sequence is not queued already.
func (s *Scheduler[T]) Add(job Job[T]) {
	s.size++
	if s.missing == 0 {
		s.enqueue(job)
		return
	}
	s.buffered = append(s.buffered, job)
	if job.Sequence <= s.lastDelivered {
		s.missing--
	}
	if s.missing == 0 {
		slices.SortFunc(s.buffered, func(a, b Job[T]) int { return cmp.Compare(a.Sequence, b.Sequence) })
		for _, job := range s.buffered {
			s.enqueue(job)
		}
		s.buffered = nil
	}
}

// enqueue puts a job before the later ones that have not started. A job that arrives after
// a later one is a redrive, or a duplicate whose Ack was lost.
func (s *Scheduler[T]) enqueue(job Job[T]) {
	q := s.queues[job.Key]
	if q == nil {
		q = &queue[T]{jobs: []Job[T]{job}}
		s.queues[job.Key] = q
		heap.Push(&s.idle, q)
		return
	}
	at := len(q.jobs)
	for at > q.running && q.jobs[at-1].Position > job.Position {
		at--
	}
	if q.jobs = slices.Insert(q.jobs, at, job); at == 0 {
		heap.Fix(&s.idle, q.index)
	}
}

// Next returns a job that may start. End it with [Scheduler.Done], [Scheduler.Retry] or
// [Scheduler.Release].
func (s *Scheduler[T]) Next(now time.Time) (Job[T], bool) {
	if due, ok := s.Due(); !ok || due.After(now) {
		return Job[T]{}, false
	}
	q := heap.Pop(&s.idle).(*queue[T])
	q.running = 1
	return q.jobs[0], true
}

// Follow starts the job behind the running ones of a key, for the same batch, if there is
// one and accept returns true for it.
func (s *Scheduler[T]) Follow(key string, accept func(T) bool) (Job[T], bool) {
	q := s.queues[key]
	if q.running == len(q.jobs) || q.jobs[q.running].Position < q.jobs[q.running-1].Position || !accept(q.jobs[q.running].Value) {
		return Job[T]{}, false
	}
	q.running++
	return q.jobs[q.running-1], true
}

// Due returns when Next will have a job, if nothing else happens.
func (s *Scheduler[T]) Due() (time.Time, bool) {
	if len(s.idle) == 0 {
		return time.Time{}, false
	}
	return s.idle[0].jobs[0].NotBefore, true
}

// Done ends the first running job of a key.
func (s *Scheduler[T]) Done(key string) {
	s.size--
	q := s.queues[key]
	q.jobs[0] = Job[T]{}
	if q.jobs, q.running = q.jobs[1:], q.running-1; len(q.jobs) == 0 {
		delete(s.queues, key)
	} else if q.running == 0 {
		heap.Push(&s.idle, q)
	}
}

// Release makes the running jobs of a key wait again, from the one with this sequence, or
// from the one after it. It returns them.
func (s *Scheduler[T]) Release(key string, sequence uint64, after bool) []Job[T] {
	q := s.queues[key]
	from := slices.IndexFunc(q.jobs, func(job Job[T]) bool { return job.Sequence == sequence })
	if after {
		from++
	}
	released := q.jobs[from:q.running]
	if q.running = from; from == 0 {
		heap.Push(&s.idle, q)
	}
	return released
}

// Hurry ends the backoff of the job that matches. It returns the first job of its key, or
// false if none matches.
func (s *Scheduler[T]) Hurry(matches func(T) bool) (first T, found bool) {
	for _, q := range s.queues {
		if !slices.ContainsFunc(q.jobs, func(job Job[T]) bool { return matches(job.Value) }) {
			continue
		}
		if q.running == 0 && matches(q.jobs[0].Value) {
			q.jobs[0].NotBefore = time.Time{}
			heap.Fix(&s.idle, q.index)
		}
		return q.jobs[0].Value, true
	}
	return first, false
}

// Retry keeps the only running job of a key first in its queue, to run again at the given time.
func (s *Scheduler[T]) Retry(key string, at time.Time) {
	q := s.queues[key]
	q.jobs[0].NotBefore, q.running = at, 0
	heap.Push(&s.idle, q)
}

// Waiting returns every job that is not running.
func (s *Scheduler[T]) Waiting() []Job[T] {
	waiting := slices.Clone(s.buffered)
	for _, q := range s.queues {
		waiting = append(waiting, q.jobs[q.running:]...)
	}
	return waiting
}

// Firsts maps the sequence of each queued job to that of the first job of its key, or to its own if it runs.
func (s *Scheduler[T]) Firsts() map[uint64]uint64 {
	firsts := make(map[uint64]uint64, s.size)
	for _, q := range s.queues {
		for i, job := range q.jobs {
			if firsts[job.Sequence] = q.jobs[0].Sequence; i < q.running {
				firsts[job.Sequence] = job.Sequence
			}
		}
	}
	return firsts
}

// Blocker is a job that has failed, with the length of its queue.
type Blocker[T any] struct {
	Job[T]
	QueueLen int
}

// Blockers returns the jobs that have failed and are not done, longest queue first.
func (s *Scheduler[T]) Blockers() []Blocker[T] {
	var blockers []Blocker[T]
	for _, q := range s.queues {
		if !q.jobs[0].NotBefore.IsZero() {
			blockers = append(blockers, Blocker[T]{q.jobs[0], len(q.jobs)})
		}
	}
	slices.SortFunc(blockers, func(a, b Blocker[T]) int { return cmp.Or(b.QueueLen-a.QueueLen, cmp.Compare(a.Sequence, b.Sequence)) })
	return blockers
}

// idleQueues implements heap.Interface.
type idleQueues[T any] []*queue[T]

func (h idleQueues[T]) Len() int { return len(h) }

func (h idleQueues[T]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *idleQueues[T]) Push(value any) {
	q := value.(*queue[T])
	q.index, *h = len(*h), append(*h, q)
}

func (h idleQueues[T]) Less(i, j int) bool {
	a, b := &h[i].jobs[0], &h[j].jobs[0]
	return cmp.Or(a.NotBefore.Compare(b.NotBefore), cmp.Compare(a.Sequence, b.Sequence)) < 0
}

func (h *idleQueues[T]) Pop() any {
	last := len(*h) - 1
	q := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return q
}
