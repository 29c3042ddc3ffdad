package dispatch

import (
	"encoding/json"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"
)

// ReplayKey is the durable's metadata key for a [Replay], in JSON.
const ReplayKey = "rita-host.replay"

// Replay says how far a durable had come before it was moved back, which the server forgets.
type Replay struct {
	// Every event up to the stream sequence Finished was finished, and those up to Delivered may have run.
	Finished  uint64 `json:"finished"`
	Delivered uint64 `json:"delivered"`
	// Moves forward may have skipped the events after SkippedAfter, up to SkippedThrough.
	SkippedAfter   uint64 `json:"skipped_after,omitempty"`
	SkippedThrough uint64 `json:"skipped_through,omitempty"`
}

// EncodeReplay returns the value of [ReplayKey] for a durable that is about to be moved to a sequence.
func EncodeReplay(durable *jetstream.ConsumerInfo, to uint64) []byte {
	replay, earlier := Replay{Finished: Floor(durable), Delivered: durable.Delivered.Stream}.merge([]byte(durable.Config.Metadata[ReplayKey])), replayOf(durable)
	after, through := earlier.SkippedAfter, min(earlier.SkippedThrough, to-1)
	if floor := Floor(durable); to-1 > floor {
		if after >= through {
			after = floor
		}
		through = to - 1
	}
	if after < through {
		replay.SkippedAfter, replay.SkippedThrough = after, through
	}
	encoded, _ := json.Marshal(replay) // Numbers always encode.
	return encoded
}

// MayHaveSkipped reports whether a replay may have moved a durable past an unfinished event.
func MayHaveSkipped(durable *jetstream.ConsumerInfo, sequence uint64) bool {
	replay := replayOf(durable)
	return replay.SkippedAfter < sequence && sequence <= replay.SkippedThrough
}

func replayOf(durable *jetstream.ConsumerInfo) (replay Replay) {
	if encoded := durable.Config.Metadata[ReplayKey]; encoded != "" {
		_ = json.Unmarshal([]byte(encoded), &replay) // A damaged record counts as none.
	}
	return replay
}

func (r Replay) merge(encoded []byte) Replay {
	var other Replay
	_ = json.Unmarshal(encoded, &other) // A durable that was never replayed has none.
	return Replay{Finished: max(r.Finished, other.Finished), Delivered: max(r.Delivered, other.Delivered)}
}

// replays holds the furthest [Replay] that a binding has heard of.
type replays struct{ latest atomic.Pointer[Replay] }

func newReplays(durable *jetstream.ConsumerInfo) *replays {
	r := new(replays)
	r.latest.Store(new(Replay))
	r.addFrom(durable)
	return r
}

func (r *replays) addFrom(durable *jetstream.ConsumerInfo) {
	r.add([]byte(durable.Config.Metadata[ReplayKey]))
}

func (r *replays) add(encoded []byte) {
	for done := len(encoded) == 0; !done; {
		old := r.latest.Load()
		done = r.latest.CompareAndSwap(old, new(old.merge(encoded)))
	}
}

// flags returns whether an event was finished before a replay, or else may have run.
func (r *replays) flags(sequence uint64) (replayed, mayHaveRun bool) {
	latest := r.latest.Load()
	replayed = sequence <= latest.Finished
	return replayed, !replayed && sequence <= latest.Delivered
}
