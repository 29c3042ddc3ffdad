package pull

import (
	"runtime"
	"time"
)

// Acks that follow each other within ackGap go out together, which saves both
// sides system calls. None waits longer than ackLinger, and the Ack of a handler
// that does real work does not wait at all.
const (
	ackGap    = 20 * time.Microsecond
	ackLinger = time.Millisecond
	maxAcks   = 32
)

// acks holds the reply subjects of Acks that are not yet sent.
type acks struct {
	subjects []string
	latest   time.Time
	linger   *time.Timer
}

// gatherAck gives the Acks that are due, for sendAcks.
func (s *Source) gatherAck(subject string, now time.Time) []string {
	a := &s.acks
	quick := now.Sub(a.latest) < ackGap
	a.latest = now
	// The server counts a waiting Ack against the window.
	most := min(maxAcks, s.Durable.Config.MaxAckPending/4)
	wait := quick && len(s.held) > 0 && len(a.subjects)+1 < most
	if wait && a.subjects == nil {
		a.subjects = make([]string, 0, most)
		a.linger.Reset(ackLinger)
	}
	if a.subjects = append(a.subjects, subject); wait {
		return nil
	}
	return s.takeAcks()
}

func (s *Source) takeAcks() (due []string) {
	if due, s.acks.subjects = s.acks.subjects, nil; due != nil {
		s.answering.Add(1)
	}
	return due
}

func (s *Source) sendAcks(due []string) {
	if due == nil {
		return
	}
	defer s.answering.Done()
	for _, subject := range due {
		s.send(shortened(subject), nil) // no body is an Ack
	}
	// The client writes from a goroutine of its own. Letting that run has the
	// server fetch the next events while this one works on.
	if len(due) > 1 {
		runtime.Gosched()
	}
}

func (s *Source) flushAcks() {
	s.mu.Lock()
	due := s.takeAcks()
	s.mu.Unlock()
	s.sendAcks(due)
}
