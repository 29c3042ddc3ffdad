package dispatch

import "sync"

// pool works through a queue in order, on up to limit goroutines. Only one is
// woken at a time, and it wakes the next if work is left, so quick jobs stay on
// few goroutines while slow ones soon have them all.
type pool[T any] struct {
	limit int
	work  func(T)

	mu      sync.Mutex
	ready   sync.Cond
	queue   []T
	head    int
	started int
	idle    int
	waking  bool
	closed  bool
	running sync.WaitGroup
}

func newPool[T any](limit int, work func(T)) *pool[T] {
	p := &pool[T]{limit: limit, work: work}
	p.ready.L = &p.mu
	return p
}

func (p *pool[T]) submit(job T) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.head > 0 && p.head >= len(p.queue)/2 {
		left := copy(p.queue, p.queue[p.head:])
		clear(p.queue[left:])
		p.queue, p.head = p.queue[:left], 0
	}
	p.queue = append(p.queue, job)
	p.wakeOne()
}

func (p *pool[T]) wakeOne() {
	switch {
	case p.waking || p.head == len(p.queue):
	case p.idle > 0:
		p.idle--
		p.waking = true
		p.ready.Signal()
	case p.started < p.limit:
		p.started++
		p.waking = true
		p.running.Go(p.worker)
	}
}

func (p *pool[T]) worker() {
	// A job may end its goroutine; another then takes the place.
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.started--
		p.wakeOne()
	}()
	for job, ok := p.next(true); ok; job, ok = p.next(false) {
		p.work(job)
	}
}

func (p *pool[T]) next(woken bool) (job T, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if woken {
		p.waking = false
	}
	for p.head == len(p.queue) {
		if p.closed {
			return job, false
		}
		p.idle++
		p.ready.Wait()
		p.waking = false
	}
	job, p.queue[p.head] = p.queue[p.head], job
	p.head++
	p.wakeOne()
	return job, true
}

// close waits for the workers. Nothing is submitted after it.
func (p *pool[T]) close() {
	p.mu.Lock()
	p.closed = true
	p.ready.Broadcast()
	p.mu.Unlock()
	p.running.Wait()
}
