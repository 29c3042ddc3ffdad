package timerstore

import (
	"context"
	"encoding/json"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/host/internal/sidestore"
	"github.com/rita-host/rita-host/internal/jsutil"
)

// emptyRecordTTL is how long a key's record outlasts its timer. Meanwhile an earlier event cannot
// set the timer again, nor can a server that crashes bring it back, as it can a purged message.
const emptyRecordTTL = time.Hour

// record is the state of a key.
type record struct {
	// Timer is the name of the schedule that counts, or empty if the key has none.
	Timer string `json:"timer,omitempty"`
	// Cause is the sequence of the latest event that has changed the key, under this durable.
	Cause   uint64 `json:"cause,omitempty"`
	Durable string `json:"durable,omitempty"`
	// By is the ID of the timer whose handler has written the record, if one has.
	By string `json:"by,omitempty"`
	// Ticks is set in the record of the reactor's schedule.
	Ticks Ticks `json:"ticks,omitzero"`
}

// read returns a key's record and its revision, which are zero if there is none.
func (s *Store) read(ctx context.Context, key string) (r record, revision uint64, _ error) {
	msg, err := s.last(ctx, "key."+key)
	if msg == nil {
		return r, 0, err
	}
	return r, msg.Sequence, json.Unmarshal(msg.Data, &r)
}

// write replaces a key's record if that is still at the revision, and returns the new one; see [jsutil.IsConflict].
func (s *Store) write(ctx context.Context, key string, r record, revision uint64) (uint64, error) {
	body, err := json.Marshal(r)
	if err != nil {
		return 0, err
	}
	opts := []jetstream.PublishOpt{jetstream.WithExpectLastSequencePerSubject(revision)}
	if r.Timer == "" {
		opts = append(opts, jetstream.WithMsgTTL(emptyRecordTTL))
	}
	written, err := s.publish(ctx, sidestore.RollupMsg(s.prefix+"key."+key, body), opts...)
	if r.Timer == "" && jsutil.IsFull(err) { // Removing a timer must be able to make room.
		return 0, s.purge(ctx, "key."+key, jetstream.WithPurgeSequence(revision+1))
	}
	return written, err
}

func (s *Store) publish(ctx context.Context, msg *nats.Msg, opts ...jetstream.PublishOpt) (sequence uint64, _ error) {
	err := s.request(ctx, func(ctx context.Context, _ jetstream.Stream) error {
		ack, err := s.js.PublishMsg(ctx, msg, opts...)
		if err == nil {
			sequence = ack.Sequence
		}
		return err
	})
	return sequence, err
}
