package side

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Lease says which binding is active for an ordered reactor.
type Lease struct {
	// Holder is empty when the lease is free.
	Holder string `json:"holder,omitempty"`
	// Term is how long a record that does not change keeps others out.
	Term time.Duration `json:"term,omitempty"`
	// Failing passes from holder to holder, by stream sequence. The server's
	// delivery count is no use here: it also rises for events that only waited.
	Failing map[uint64]Failing `json:"failing,omitempty"`
}

// Failing is an unfinished event's attempts so far.
type Failing struct {
	Attempts int `json:"attempts"`
	// RetryAt is in Unix milliseconds.
	RetryAt int64 `json:"retry_at"`
}

// ReadLease gives the lease and its revision, which is 0 when there is none.
func (s Shelf) ReadLease(ctx context.Context) (lease Lease, revision uint64, err error) {
	msg, err := s.get(ctx, "lease")
	if err != nil {
		return lease, 0, unlessMissing(err)
	}
	if err := json.Unmarshal(msg.Data, &lease); err != nil {
		return lease, 0, fmt.Errorf("the lease is damaged: %w; purge %s from the stream %s", err, msg.Subject, s.vault.cfg.Name)
	}
	return lease, msg.Sequence, nil
}

// WriteLease replaces the lease if it is still at the revision; see
// [cluster.IsConflict]. It may take entries out of lease.Failing to make it fit.
func (s Shelf) WriteLease(ctx context.Context, lease Lease, revision uint64) (uint64, error) {
	const fixedSize, entrySize = 100, 80
	for sequence := range lease.Failing {
		if fixedSize+entrySize*len(lease.Failing) <= s.room() {
			break
		}
		delete(lease.Failing, sequence)
	}
	body, err := json.Marshal(lease)
	if err != nil {
		return 0, err
	}
	return s.put(ctx, "lease", body, jetstream.WithExpectLastSequencePerSubject(revision))
}
