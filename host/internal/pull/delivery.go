package pull

import (
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
)

var (
	answerAck      = []byte("+ACK")
	answerNak      = []byte("-NAK")
	answerProgress = []byte("+WPI")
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

// Ack ends the message as handled.
func (d *Delivery) Ack() { d.release(forgetExcuses).finish(answerAck) }

// Term gives the message up. The server puts the reason into an advisory.
func (d *Delivery) Term(reason string) {
	d.release(forgetExcuses).finish(fmt.Appendf(nil, "+TERM %.1000s", reason))
}

// Nak has the message delivered again after the delay.
func (d *Delivery) Nak(delay time.Duration) {
	// Only a Nak with a delay outlives the server, which may stop after a drain.
	if a := d.release(keepExcuses); a.rewound {
		a.nakAfter(0)
	} else if delay > 0 || a.draining {
		a.nakAfter(delay)
	} else {
		a.send(answerNak)
	}
}

// HandBack returns the message with its attempt excused. It is for a source that
// drains, and takes effect when no pull is open that would bring the message back.
func (d *Delivery) HandBack() {
	s := d.source
	s.mu.Lock()
	later := !s.isDry && s.doubt.fatal == nil
	if later {
		s.returned = append(s.returned, d)
	}
	s.mu.Unlock()
	if !later {
		a := d.release(Excuses.add)
		if s.Exclusive {
			// The plain Nak spares the wait for the server's timer. Between two
			// takers, a second Nak could have it run twice.
			s.answering.Add(1)
			defer a.send(answerNak)
		}
		a.nakAfter(0)
	}
}

// AskForMore tells the source that its ceiling has risen.
func (d *Delivery) AskForMore() { d.source.poke() }

func forgetExcuses(e Excuses, sequence uint64) { delete(e, sequence) }

func keepExcuses(Excuses, uint64) {}

// answer is the duty to reply to a released delivery.
type answer struct {
	source  *Source
	receipt receipt
	// orphaned holds it back: after a deletion its subject may be a new durable's.
	orphaned bool
	draining bool
	rewound  bool
}

// release ends the keep-alive. The answer is sent outside the lock, because
// sending can wait for the network.
func (d *Delivery) release(book func(Excuses, uint64)) answer {
	s, now := d.source, d.source.now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if d.rewound {
		book = Excuses.add
	}
	book(s.Excuses, d.Sequence)
	delete(s.held, d.Sequence)
	s.answering.Add(1)
	s.lastAnswered = d.receipt.subject
	s.pace.add(now)
	s.topUp(now)
	if s.draining && len(s.held) == 0 {
		s.poke()
	}
	return answer{s, d.receipt, s.doubt.fatal != nil, s.draining, d.rewound}
}

func (a answer) finish(body []byte) {
	if a.rewound {
		a.nakAfter(0)
	} else {
		a.send(body)
	}
}

func (a answer) nakAfter(delay time.Duration) {
	// The server adds the growth of its own schedule to the delay. Taking that
	// off may leave a negative number, which the server honours.
	if schedule := a.source.Durable.Config.BackOff; len(schedule) > 0 {
		delay -= schedule[min(a.receipt.count, uint64(len(schedule)))-1] - schedule[0]
	}
	a.send(fmt.Appendf(nil, `-NAK {"delay":%d}`, delay))
}

func (a answer) send(body []byte) {
	defer a.source.answering.Done()
	if a.orphaned {
		return
	}
	if err := a.source.conn.Publish(a.receipt.subject, body); err != nil {
		a.source.Logger.Warn("cannot answer; the event will come again", "seq", a.receipt.sequence, "error", err)
	}
}
