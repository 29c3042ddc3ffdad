package pull

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

var (
	answerNak      = []byte("-NAK")
	answerProgress = []byte("+WPI")
)

// Ack ends the message as handled.
func (d *Delivery) Ack() {
	s, now := d.source, d.source.now()
	s.mu.Lock()
	if d.rewound {
		s.mu.Unlock()
		d.Nak(0)
		return
	}
	s.release(d, now, forgetExcuses)
	due := s.gatherAck(d.receipt.subject, now)
	s.mu.Unlock()
	s.sendAcks(due)
}

// Term gives the message up. The server puts the reason into an advisory.
func (d *Delivery) Term(reason string) {
	d.answer(forgetExcuses, func() []byte { return fmt.Appendf(nil, "+TERM %.1000s", reason) })
}

// Nak has the message delivered again after the delay.
func (d *Delivery) Nak(delay time.Duration) {
	d.answer(keepExcuses, func() []byte {
		// Only a Nak with a delay outlives the server, which may stop after a drain.
		if delay > 0 || d.source.draining {
			return d.nakAfter(delay)
		}
		return answerNak
	})
}

// HandBack returns the message with its attempt excused. It is for a source that
// drains, and takes effect when no pull is open that would bring the message back.
func (d *Delivery) HandBack() {
	s := d.source
	s.mu.Lock()
	if !s.isDry && s.doubt.fatal == nil {
		s.returned = append(s.returned, d)
		s.mu.Unlock()
		return
	}
	s.answering.Add(1)
	defer s.answering.Done()
	s.mu.Unlock()
	d.answer(Excuses.add, func() []byte { return d.nakAfter(0) })
	// The plain Nak spares the wait for the server's timer. Between two takers, a
	// second Nak could have it run twice.
	if s.Exclusive {
		s.send(d.receipt.subject, answerNak)
	}
}

func forgetExcuses(e Excuses, sequence uint64) { delete(e, sequence) }

func keepExcuses(Excuses, uint64) {}

// answer sends what body gives under the lock, or asks for a rewound message
// again. It sends outside the lock, because that can wait for the network.
func (d *Delivery) answer(book func(Excuses, uint64), body func() []byte) {
	s, now := d.source, d.source.now()
	s.mu.Lock()
	if d.rewound {
		book, body = Excuses.add, func() []byte { return d.nakAfter(0) }
	}
	s.release(d, now, book)
	text := body()
	s.answering.Add(1)
	defer s.answering.Done()
	s.mu.Unlock()
	s.send(d.receipt.subject, text)
}

// release ends a delivery's keep-alive, after which its receipt is final.
func (s *Source) release(d *Delivery, now time.Time, book func(Excuses, uint64)) {
	book(s.Excuses, d.Sequence)
	delete(s.held, d.Sequence)
	s.lastAnswered = d.receipt.subject
	s.pace.add(now)
	s.topUp(now)
	if s.draining && len(s.held) == 0 {
		s.poke()
	}
}

func (d *Delivery) nakAfter(delay time.Duration) []byte {
	// The server adds the growth of its own schedule to the delay. Taking that
	// off may leave a negative number, which the server honours.
	if schedule := d.source.Durable.Config.BackOff; len(schedule) > 0 {
		delay -= schedule[min(d.receipt.count, uint64(len(schedule)))-1] - schedule[0]
	}
	return fmt.Appendf(nil, `-NAK {"delay":%d}`, delay)
}

func (s *Source) send(subject string, body []byte) {
	// After a deletion the subject may be a new durable's.
	if s.ended.Load() {
		return
	}
	if err := s.conn.Publish(subject, body); err != nil {
		r, _ := parseReceipt(subject)
		s.Logger.Warn("cannot answer; the event will come again", "seq", r.sequence, "error", err)
	}
}

// denied says that the server has refused the latest answer for want of a permission.
// Nothing else would tell: answers get no reply, and their events just come again.
func (s *Source) denied() error {
	refusal := s.conn.LastError()
	if s.lastAnswered == "" || !errors.Is(refusal, nats.ErrPermissionViolation) {
		return nil
	}
	if text := refusal.Error(); !strings.Contains(text, s.lastAnswered) && !strings.Contains(text, shortened(s.lastAnswered)) {
		return nil
	}
	return errors.New("the server refuses this user's answers, so events come again without end; permit it to publish to $JS.ACK.>")
}
