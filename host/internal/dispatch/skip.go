package dispatch

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/rita-host/rita-host/host/internal/timerstore"
)

// skipLasts is how long a binding remembers a request, which its sender keeps repeating.
const skipLasts = 3 * time.Second

// SkipRequest asks the bindings to dead-letter an event instead of its next attempt.
type SkipRequest struct {
	Sequence uint64 `json:"skip"`
	// ID is the same in each repeat.
	ID string `json:"id"`
}

// SkipReply says how far a binding has come with a [SkipRequest].
type SkipReply struct {
	// Letter is the ID of the dead letter, once it is stored.
	Letter uint64 `json:"letter,omitempty"`
	Held   bool   `json:"held,omitempty"`
	// Behind is the earlier event that it waits for, if there is one.
	Behind uint64 `json:"behind,omitempty"`
}

// skips has the requests of the last few seconds.
type skips struct {
	count      atomic.Int64
	mu         sync.Mutex
	bySequence map[uint64]*skip
}

type skip struct {
	id     string
	letter uint64
	expiry *time.Timer
}

// skip takes a request, and ends the event's wait if it is in this host.
func (b *Binding) skip(request SkipRequest) *SkipReply {
	reply := &SkipReply{Letter: b.processor.skips.add(request)}
	if reply.Letter > 0 {
		return reply
	}
	b.health.mu.Lock()
	source, live := b.health.source, b.health.session
	sequence := request.Sequence
	if sequence > timerstore.SequenceBase {
		source, sequence = b.health.timerSource, sequence-timerstore.SequenceBase
	}
	b.health.mu.Unlock()
	if source != nil {
		reply.Held = source.Holds(sequence)
		source.Wake()
	}
	b.processor.breaker.hurry(request.Sequence)
	for _, session := range []*orderedSession{live, b.redriveSession.Load()} {
		if session == nil {
			continue
		}
		if first := session.hurry(request.Sequence); first == request.Sequence {
			reply.Held = true
		} else if first > 0 {
			reply.Behind = first
			b.processor.skips.remove(request)
		}
	}
	return reply
}

// add records a request, and returns the ID of its dead letter or 0.
func (s *skips) add(request SkipRequest) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.bySequence[request.Sequence]; known != nil && known.id == request.ID {
		known.expiry.Reset(skipLasts)
		return known.letter
	}
	if s.bySequence == nil {
		s.bySequence = map[uint64]*skip{}
	}
	s.bySequence[request.Sequence] = &skip{id: request.ID, expiry: time.AfterFunc(skipLasts, func() { s.remove(request) })}
	s.count.Store(int64(len(s.bySequence)))
	return 0
}

func (s *skips) remove(request SkipRequest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.bySequence[request.Sequence]; known != nil && known.id == request.ID {
		delete(s.bySequence, request.Sequence)
		s.count.Store(int64(len(s.bySequence)))
	}
}

func (s *skips) pending() int { return int(s.count.Load()) }

// has reports whether an event is to be skipped.
func (s *skips) has(sequence uint64) bool {
	if s.pending() == 0 {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.bySequence[sequence]
	return known != nil && known.letter == 0
}

// finish records an event's dead letter, whatever its cause.
func (s *skips) finish(sequence, letter uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.bySequence[sequence]; known != nil {
		known.letter = letter
	}
}
