package dispatch

import (
	"fmt"
	"sync"
	"time"

	"github.com/rita-host/rita-host/host/internal/settle"
)

const (
	// maxRecent is the size of a generation of [recentMap].
	maxRecent = 2048
	// overdueAfter is how late a retry can be before another host may have had it.
	overdueAfter = 5 * time.Second
)

// EventsRequest asks the bindings what they know of some events, by stream sequence.
type EventsRequest struct {
	Events []uint64 `json:"events,omitempty"`
	// Redrives asks about the redrives of these events instead.
	Redrives []uint64 `json:"redrives,omitempty"`
}

// EventStatus is what a binding knows of an event.
type EventStatus struct {
	Finished bool `json:"finished,omitempty"`
	Held     bool `json:"held,omitempty"`
	// Behind is the earlier event of its key that it waits for.
	Behind uint64 `json:"behind,omitempty"`
	// Attempt is the last one that failed, or 0. Reason and Failed are missing if that was in another binding.
	Attempt int       `json:"attempt,omitempty"`
	Reason  string    `json:"reason,omitempty"`
	Failed  time.Time `json:"failed,omitzero"`
	// Overdue is true if the retry should have come by now.
	Overdue bool `json:"overdue,omitempty"`
}

// recentMap keeps the entries that were set last: at least maxRecent, and at most twice that.
type recentMap[V uint64 | failedAttempt] struct{ newer, older map[uint64]V }

func (m *recentMap[V]) get(key uint64) V {
	if value, ok := m.newer[key]; ok {
		return value
	}
	return m.older[key]
}

func (m *recentMap[V]) set(key uint64, value V) {
	if m.newer == nil || len(m.newer) >= maxRecent {
		m.older, m.newer = m.newer, map[uint64]V{}
	}
	m.newer[key] = value
}

func (m *recentMap[V]) remove(key uint64) {
	delete(m.newer, key)
	delete(m.older, key)
}

type failedAttempt struct {
	number      int
	reason      string
	at, retryAt time.Time
}

// recentEvents remembers how the latest attempts ended. Above a durable's ack floor, the
// server does not say which events are finished.
type recentEvents struct {
	mu sync.Mutex
	// finished has a bit for each sequence, in words of 64.
	finished recentMap[uint64]
	// failed is by sequence, plus redriveKeys for a redrive.
	failed recentMap[failedAttempt]
}

func (r *recentEvents) record(a *attempt, decision settle.Decision) {
	if a.isTimer {
		return
	}
	key, word, bit := a.sequence, a.sequence/64, uint64(1)<<(a.sequence%64)
	if a.isRedrive {
		key, bit = key+redriveKeys, 0
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case decision.Action.Final():
		r.finished.set(word, r.finished.get(word)|bit)
		r.failed.remove(key)
	case decision.Action == settle.Retry || decision.Action == settle.Hold:
		now := time.Now()
		r.finished.set(word, r.finished.get(word)&^bit)
		r.failed.set(key, failedAttempt{a.number, fmt.Sprintf("%.200s", a.outcome.Reason), now, now.Add(decision.Delay)})
	}
}

// forget is for a replay, after which the events run again.
func (r *recentEvents) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.finished, r.failed = recentMap[uint64]{}, recentMap[failedAttempt]{}
}

func (r *recentEvents) statusOf(key uint64) EventStatus {
	r.mu.Lock()
	defer r.mu.Unlock()
	last := r.failed.get(key)
	return EventStatus{
		Finished: r.finished.get(key/64)>>(key%64)&1 == 1,
		Attempt:  last.number, Reason: last.reason, Failed: last.at.UTC(), Overdue: last.number > 0 && time.Since(last.retryAt) > overdueAfter,
	}
}

// describeEvents leaves out the events of which the binding knows nothing.
func (b *Binding) describeEvents(request EventsRequest) map[uint64]EventStatus {
	b.health.mu.Lock()
	source, session := b.health.source, b.health.session
	b.health.mu.Unlock()
	known := map[uint64]EventStatus{}
	for _, sequence := range request.Events {
		held := source != nil && source.Holds(sequence)
		status := b.processor.recent.statusOf(sequence)
		status.Held = held && !status.Finished
		known[sequence] = status
	}
	if session != nil {
		session.describeEvents(known)
	}
	for _, sequence := range request.Redrives {
		known[sequence] = b.processor.recent.statusOf(sequence + redriveKeys)
	}
	// The reply must fit into one message, and JSON can take 6 bytes for one.
	room := int(b.conn().MaxPayload()) / 12
	for sequence, status := range known {
		if room -= len(status.Reason); status == (EventStatus{}) {
			delete(known, sequence)
		} else if room < 0 {
			status.Reason = ""
			known[sequence] = status
		}
	}
	return known
}

// describeEvents adds what follows from the session, which holds every unfinished event that was delivered.
func (s *orderedSession) describeEvents(known map[uint64]EventStatus) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil || s.scheduler.Missing() > 0 || !s.lease.Valid() {
		return
	}
	firsts := s.scheduler.Firsts()
	for sequence, status := range known {
		if first, queued := firsts[sequence]; queued {
			status.Finished, status.Held = false, true
			status.Attempt = max(status.Attempt, s.lease.RetryState(sequence).Attempts)
			if first != sequence {
				status.Behind = first
			}
		} else if sequence <= s.arrived && !status.Held {
			status = EventStatus{Finished: true}
		}
		known[sequence] = status
	}
}
