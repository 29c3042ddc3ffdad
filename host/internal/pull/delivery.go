package pull

import (
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rita-host/rita-host/internal/rita"
)

// Uncounted holds, per stream sequence, the number of deliveries that do not count
// as attempts, such as requeued ones. The server's delivery count includes them.
type Uncounted map[uint64]int

func (u Uncounted) add(sequence uint64) {
	// An entry stays behind when another host finishes the event.
	const maxEntries = 1 << 16
	if len(u) >= maxEntries {
		clear(u)
	}
	u[sequence]++
}

// Delivery is a message that the source keeps alive until it gets exactly one call of
// Ack, Nak, Defer, Term or Requeue.
type Delivery struct {
	// Message may lack its data; see [Delivery.Whole].
	Message  rita.Message
	Sequence uint64
	// Size is that of the message with its subject and headers.
	Size int
	// Stored is when the stream stored the message.
	Stored time.Time
	// Attempt counts from 1, and leaves out [Uncounted] deliveries.
	Attempt int
	// Deliveries is the server's delivery count.
	Deliveries int
	// AfterGap is true if an earlier delivery did not arrive here, or if the server may
	// have restarted or reset the durable since the last one.
	AfterGap bool
	// HasRun is for the receiver, which sets it when it gives the message to a handler.
	HasRun bool

	source *Source
	meta   ackMetadata
	// heldBytes is what it counts against the memory budget.
	heldBytes int
	lacksData bool
	// key is set if the source has dropped the data, on which the key may depend.
	key *string
	// needsKeepAlive is true from the first keep-alive round after it arrived.
	needsKeepAlive bool
	// replayed is true if a replay delivered it anew while it was held. It must then
	// run again, whatever the outcome of this run.
	replayed bool
}

// receive records a message, and returns it unless it is already held.
func (s *Source) receive(msg *nats.Msg, now time.Time) *Delivery {
	meta, ok := parseAckMetadata(msg.Reply)
	if s.size.backlog = int(meta.numPending); meta.numDelivered > 1 {
		s.size.backlog += len(s.requests) // The server does not count the redeliveries that are due.
	}
	s.countDelivery(msg, now)
	if !ok {
		s.Logger.Warn("ignored a message that is not a JetStream delivery", "subject", msg.Subject)
		return nil
	}
	if s.Backlog != nil {
		s.Backlog.count(&meta)
	}
	// Consumer sequences start again after a reset, and in a new durable of the same name.
	if meta.consumerSeq <= s.lastConsumerSeq {
		s.scheduleCheck(now)
		s.runCheck(now)
		s.resetTimer(now)
	}
	s.gap = s.gap || meta.consumerSeq != s.lastConsumerSeq+1
	s.lastConsumerSeq = meta.consumerSeq
	if s.check.fatalErr != nil {
		_ = s.conn.Publish(meta.subject, ackNak) // If this fails, it is redelivered after AckWait.
		return nil
	}
	s.setTransientErr(nil)
	if meta.numDelivered == 1 {
		delete(s.Uncounted, meta.streamSeq)
	}
	if held := s.held[meta.streamSeq]; held != nil {
		held.meta = meta
		if meta.numDelivered > 1 {
			s.Uncounted.add(meta.streamSeq)
		} else if held.replayed = true; s.OnReplay != nil {
			s.OnReplay(meta.streamSeq)
		}
		return nil
	}
	d := &Delivery{
		Sequence: meta.streamSeq, Stored: meta.stored,
		Attempt: max(int(meta.numDelivered)-s.Uncounted[meta.streamSeq], 1), Deliveries: int(meta.numDelivered),
		AfterGap: s.gap, source: s, meta: meta,
	}
	s.gap = false
	s.hold(d, msg)
	if !s.keepAliveIsSet {
		s.keepAliveIsSet = true
		s.keepAliveTimer.Reset(s.keepAlivePeriod())
	}
	return d
}

func (s *Source) keepAlivePeriod() time.Duration {
	wait := s.Durable.Config.AckWait
	if backOff := s.Durable.Config.BackOff; len(backOff) > 0 {
		wait = slices.Min(backOff)
	}
	// The upper bound allows for an update that shortens AckWait while this source runs.
	return min(max(wait/5, time.Millisecond), time.Second)
}

// keepAlive restarts the server's AckWait timer for held messages. It sends under the
// lock, because a progress report that followed a delayed Nak would undo the delay.
func (s *Source) keepAlive() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.keepAliveIsSet = len(s.held) > 0 && s.check.fatalErr == nil; !s.keepAliveIsSet {
		return
	}
	connected := s.conn.IsConnected()
	for _, d := range s.held {
		if d.needsKeepAlive && connected {
			_ = s.conn.Publish(d.meta.subject, ackInProgress) // The next round tries again.
		}
		d.needsKeepAlive = true
	}
	s.keepAliveTimer.Reset(s.keepAlivePeriod())
}

// SourceFailed reports whether the source has failed permanently, so that no ack is sent.
func (d *Delivery) SourceFailed() bool { return d.source.failed.Load() }

// WakeSource has the source check at once whether it can pull, as it must when MaxHeld or Extra has risen.
func (d *Delivery) WakeSource() { d.source.wakeLoop() }
