// Package order decides which events may run so that those of one key run in
// sequence. It knows neither NATS nor Wasm, and is told the time.
package order

import (
	"cmp"
	"container/heap"
	"slices"
	"time"
)

// Job is an event in line.
type Job[T any] struct {
	Sequence uint64
	Key      string
	// NotBefore is the end of its backoff.
	NotBefore time.Time
	Value     T
}

// lane is the jobs of one key in sequence. Only the first may run.
type lane[T any] struct {
	jobs    []Job[T]
	running bool
}

// Scheduler orders the events of one run of a durable. It is not safe for
// concurrent use.
//
// When a run starts, events that were delivered before may still be out, and
// their keys are unknown. So nothing starts until all have come again.
type Scheduler[T any] struct {
	horizon uint64
	owed    int
	early   []Job[T]

	lanes map[string]*lane[T]
	// idle has the lanes that are not running, the soonest due first.
	idle idleLanes[T]
	size int
}

// New starts a run in which owed events, none past the sequence horizon, are
// unfinished. Events past the horizon must be added in sequence.
func New[T any](owed int, horizon uint64) *Scheduler[T] {
	return &Scheduler[T]{horizon: horizon, owed: owed, lanes: map[string]*lane[T]{}}
}

// Owed is how many of the older events are still missing.
func (s *Scheduler[T]) Owed() int { return s.owed }

// Len counts the jobs that are not done.
func (s *Scheduler[T]) Len() int { return s.size }

// Add takes a job whose sequence is not in line already.
func (s *Scheduler[T]) Add(job Job[T]) {
	s.size++
	if s.owed == 0 {
		s.enqueue(job)
		return
	}
	s.early = append(s.early, job)
	if job.Sequence <= s.horizon {
		s.owed--
	}
	if s.owed == 0 {
		slices.SortFunc(s.early, func(a, b Job[T]) int { return cmp.Compare(a.Sequence, b.Sequence) })
		for _, job := range s.early {
			s.enqueue(job)
		}
		s.early = nil
	}
}

// enqueue appends: a job that comes after a later one was finished once, and is
// a duplicate whose acknowledgement got lost.
func (s *Scheduler[T]) enqueue(job Job[T]) {
	if l := s.lanes[job.Key]; l != nil {
		l.jobs = append(l.jobs, job)
		return
	}
	l := &lane[T]{jobs: []Job[T]{job}}
	s.lanes[job.Key] = l
	heap.Push(&s.idle, l)
}

// Next gives a job that may start. It needs [Scheduler.Done] or [Scheduler.Retry].
func (s *Scheduler[T]) Next(now time.Time) (Job[T], bool) {
	if due, ok := s.Due(); !ok || due.After(now) {
		return Job[T]{}, false
	}
	l := heap.Pop(&s.idle).(*lane[T])
	l.running = true
	return l.jobs[0], true
}

// Due is when Next will have a job, if nothing else happens.
func (s *Scheduler[T]) Due() (time.Time, bool) {
	if len(s.idle) == 0 {
		return time.Time{}, false
	}
	return s.idle[0].jobs[0].NotBefore, true
}

// Done ends the running job of a key, which lets the next one go.
func (s *Scheduler[T]) Done(key string) {
	s.size--
	l := s.lanes[key]
	l.jobs[0] = Job[T]{}
	if l.jobs, l.running = l.jobs[1:], false; len(l.jobs) == 0 {
		delete(s.lanes, key)
		return
	}
	heap.Push(&s.idle, l)
}

// Retry keeps the running job of a key first in its line until a time.
func (s *Scheduler[T]) Retry(key string, at time.Time) {
	l := s.lanes[key]
	l.jobs[0].NotBefore, l.running = at, false
	heap.Push(&s.idle, l)
}

// Waiting gives every job that is not running.
func (s *Scheduler[T]) Waiting() []Job[T] {
	waiting := slices.Clone(s.early)
	for _, l := range s.lanes {
		if l.running {
			waiting = append(waiting, l.jobs[1:]...)
		} else {
			waiting = append(waiting, l.jobs...)
		}
	}
	return waiting
}

// Blocker is a job that has failed, with the length of its line.
type Blocker[T any] struct {
	Job[T]
	Line int
}

// Blockers gives the jobs that have failed and are not done, longest line first.
func (s *Scheduler[T]) Blockers() []Blocker[T] {
	var blockers []Blocker[T]
	for _, l := range s.lanes {
		if !l.jobs[0].NotBefore.IsZero() {
			blockers = append(blockers, Blocker[T]{l.jobs[0], len(l.jobs)})
		}
	}
	slices.SortFunc(blockers, func(a, b Blocker[T]) int { return cmp.Or(b.Line-a.Line, cmp.Compare(a.Sequence, b.Sequence)) })
	return blockers
}

// idleLanes implements heap.Interface.
type idleLanes[T any] []*lane[T]

func (h idleLanes[T]) Len() int      { return len(h) }
func (h idleLanes[T]) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *idleLanes[T]) Push(l any)   { *h = append(*h, l.(*lane[T])) }

func (h idleLanes[T]) Less(i, j int) bool {
	a, b := &h[i].jobs[0], &h[j].jobs[0]
	return cmp.Or(a.NotBefore.Compare(b.NotBefore), cmp.Compare(a.Sequence, b.Sequence)) < 0
}

func (h *idleLanes[T]) Pop() any {
	last := len(*h) - 1
	l := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return l
}
