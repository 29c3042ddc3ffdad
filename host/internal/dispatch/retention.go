package dispatch

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const retentionPoll = 5 * time.Second

// Floor is a sequence up to which the durable needs no event any more.
func Floor(durable *jetstream.ConsumerInfo) uint64 {
	if durable.NumAckPending == 0 {
		return durable.Delivered.Stream
	}
	// The server has no floor before the first Ack.
	return max(durable.AckFloor.Stream, max(durable.Config.OptStartSeq, 1)-1, firstFloor(durable))
}

// firstFloor assumes the best of a durable that began in mid-stream.
func firstFloor(durable *jetstream.ConsumerInfo) uint64 {
	if durable.AckFloor.Consumer > 0 || durable.Config.DeliverPolicy == jetstream.DeliverAllPolicy {
		return 0
	}
	return durable.Delivered.Stream - min(durable.Delivered.Stream, uint64(durable.NumAckPending))
}

// CheckRetention warns when a stream has fewer events past floor than it was
// given. The server cannot say whether the reactor's filters matched them.
func CheckRetention(stream *jetstream.StreamInfo, floor uint64) error {
	state := stream.State
	if !hasLimits(&stream.Config) || state.LastSeq <= floor || state.LastSeq-floor <= state.Msgs {
		return nil
	}
	return fmt.Errorf("the retention of stream %s may have removed unhandled events: %d or more of those after sequence %d are gone; raise the stream's limits, or let the reactor keep up",
		stream.Config.Name, state.LastSeq-floor-state.Msgs, floor)
}

func hasLimits(cfg *jetstream.StreamConfig) bool {
	discards := cfg.Discard == jetstream.DiscardOld && (cfg.MaxMsgs > 0 || cfg.MaxBytes > 0)
	return discards || cfg.MaxAge > 0 || cfg.MaxMsgsPerSubject > 0 || cfg.AllowMsgTTL || cfg.AllowRollup
}

// watchRetention compares each look at the stream with the durable's floor at the
// look before, because the server moves a durable past removed events in silence.
func (b *Binding) watchRetention() {
	floor := Floor(b.cfg.Source.Durable)
	for wait := time.Duration(0); pause(b.taking, wait, nil); {
		wait = retentionPoll
		stream, err := b.readStream()
		if err != nil {
			continue
		}
		if !hasLimits(&stream.Config) {
			wait = 12 * retentionPoll // limits can be added
			continue
		}
		durable, err := b.readDurable(b.taking)
		if err != nil {
			continue
		}
		// An interest stream also drops what no durable wants.
		caughtUp := durable.NumPending == 0 && durable.NumAckPending == 0
		if stream.Config.Retention == jetstream.InterestPolicy {
			floor = max(floor, Floor(durable))
		}
		if warning := CheckRetention(stream, floor); warning != nil && (!caughtUp || stream.Config.Retention != jetstream.InterestPolicy) {
			b.cfg.Source.Logger.Error("events may be lost", "error", warning)
			b.state.mu.Lock()
			b.state.warning = warning
			b.state.mu.Unlock()
			return
		}
		if floor = Floor(durable); caughtUp {
			floor = max(floor, stream.State.LastSeq)
		}
	}
}

func (b *Binding) readStream() (*jetstream.StreamInfo, error) {
	ctx, cancel := context.WithTimeout(b.taking, requestTimeout)
	defer cancel()
	stream, err := b.cfg.Source.JetStream.Stream(ctx, b.cfg.Source.Durable.Stream)
	if err != nil {
		return nil, err
	}
	return stream.CachedInfo(), nil
}
