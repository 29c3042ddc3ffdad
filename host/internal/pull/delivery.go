package pull

import (
	"slices"
	"time"

	"github.com/nats-io/nats.go"
)

// Excuses counts, per stream sequence, the deliveries that were no attempt. The
// server counts them all.
type Excuses map[uint64]int

func (e Excuses) add(sequence uint64) {
	// Entries stay behind when another host finishes the event.
	const most = 1 << 16
	if len(e) >= most {
		clear(e)
	}
	e[sequence]++
}

// Delivery is a message that the source keeps alive until it is answered.
type Delivery struct {
	Msg      *nats.Msg
	Sequence uint64
	// Stored is when the stream took the message.
	Stored time.Time
	// Attempt counts from 1, without excused deliveries.
	Attempt     int
	Redelivered bool
	// AfterGap says that the server made a delivery before this one that did not
	// arrive here, or that it may have restarted or started counting anew.
	AfterGap bool

	source  *Source
	receipt receipt
	// aged says that a keep-alive round has passed since it arrived.
	aged bool
	// rewound says that a replay wants it again, whatever comes of this run.
	rewound bool
}

// receive books a message, and returns it unless it is already held.
func (s *Source) receive(msg *nats.Msg, now time.Time) *Delivery {
	s.heard = now
	if sl := s.slotOf(msg); sl != nil && sl.owed > 0 {
		sl.owed--
	}
	r, ok := parseReceipt(msg.Reply)
	if !ok {
		s.Logger.Warn("ignored a message that is no JetStream delivery", "subject", msg.Subject)
		return nil
	}
	// Turns start again after a reset, and in a new durable of the same name.
	if r.turn <= s.lastTurn {
		s.suspect(now)
		s.resolveDoubt(now)
		s.scheduleReview(now)
	}
	s.gap, s.lastTurn = s.gap || r.turn != s.lastTurn+1, r.turn
	if s.doubt.fatal != nil {
		_ = s.conn.Publish(r.subject, answerNak) // else it returns after AckWait
		return nil
	}
	s.setTrouble(nil)
	if r.count == 1 {
		delete(s.Excuses, r.sequence)
	}
	if held := s.held[r.sequence]; held != nil {
		held.receipt = r
		if r.count > 1 {
			s.Excuses.add(r.sequence)
		} else if held.rewound = true; s.Rewound != nil {
			s.Rewound(r.sequence)
		}
		return nil
	}
	d := &Delivery{
		Msg: msg, Sequence: r.sequence, Stored: r.stored,
		Attempt: max(int(r.count)-s.Excuses[r.sequence], 1), Redelivered: r.count > 1,
		AfterGap: s.gap, source: s, receipt: r,
	}
	s.gap = false
	s.held[r.sequence] = d
	if !s.keeping {
		s.keeping = true
		s.keeper.Reset(s.keepAlivePeriod())
	}
	return d
}

func (s *Source) keepAlivePeriod() time.Duration {
	wait := s.Durable.Config.AckWait
	if schedule := s.Durable.Config.BackOff; len(schedule) > 0 {
		wait = slices.Min(schedule)
	}
	// The cap leaves room for an update that shortens AckWait under this source.
	return min(max(wait/5, time.Millisecond), time.Second)
}

// keepAlive restarts the server's clock for held messages. It sends under the
// lock, because one that followed a delayed Nak would undo the delay.
func (s *Source) keepAlive() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.keeping = len(s.held) > 0 && s.doubt.fatal == nil; !s.keeping {
		return
	}
	connected := s.conn.IsConnected()
	for _, d := range s.held {
		if d.aged && connected {
			_ = s.conn.Publish(d.receipt.subject, answerProgress) // the next round tries again
		}
		d.aged = true
	}
	s.keeper.Reset(s.keepAlivePeriod())
}

// Orphaned says that the source has ended for good, so no answer would count.
func (d *Delivery) Orphaned() bool { return d.source.ended.Load() }

// AskForMore tells the source that its ceiling has risen.
func (d *Delivery) AskForMore() { d.source.poke() }
