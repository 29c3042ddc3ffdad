package dispatch

import (
	"sync/atomic"

	"github.com/rita-host/rita-host/abi"
)

// streak counts a binding's consecutive attempts that did not end in an Ack.
type streak struct {
	count  atomic.Uint64
	reason atomic.Pointer[string]
}

// record writes nothing for an Ack that follows an Ack.
func (s *streak) record(a *attempt) {
	switch {
	case a.outcome.Skipped:
	case a.outcome.Status != abi.Ack:
		s.reason.Store(new(a.outcome.Reason))
		s.count.Add(1)
	case s.count.Load() != 0:
		s.count.Store(0)
	}
}

func (s *streak) read() (count uint64, reason string) {
	if count = s.count.Load(); count > 0 {
		reason = truncate(*s.reason.Load())
	}
	return count, reason
}
