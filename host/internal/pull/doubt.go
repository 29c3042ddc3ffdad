package pull

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	requestTimeout = 2 * time.Second
	retryPause     = 200 * time.Millisecond
)

var errRefused = errors.New("the server refuses requests for events")

// doubt is what a source knows against its durable. While one is open, nothing
// is pulled: a pull names the durable only, and would attach to a later one of
// the same name.
type doubt struct {
	open    bool
	checkAt time.Time
	// trouble passes; fatal does not.
	trouble, fatal error
}

func (d *doubt) stopsPulls() bool { return d.open || d.fatal != nil }

func (s *Source) suspect(checkAt time.Time) {
	// A server that has crashed may have forgotten Acks, with no turn missing.
	s.gap = true
	if !s.doubt.stopsPulls() {
		s.doubt.open, s.doubt.checkAt = true, checkAt
	}
}

// resolveDoubt reads the durable when a check is due. It lets go of the lock
// meanwhile.
func (s *Source) resolveDoubt(now time.Time) {
	if !s.doubt.open || s.draining || now.Before(s.doubt.checkAt) {
		return
	}
	s.mu.Unlock()
	_, err := Reread(context.Background(), s.JetStream, s.Durable)
	s.mu.Lock()

	switch {
	case errors.Is(err, errClosed), errors.Is(err, ErrDeleted):
		s.fail(err)
	case err == nil:
		s.doubt.open = false
		// Only a pull that works can clear these two.
		if !errors.Is(s.doubt.trouble, errRefused) && !errors.Is(s.doubt.trouble, errUnanswered) {
			s.setTrouble(nil)
		}
	case s.conn.IsConnected():
		s.setTrouble(fmt.Errorf("cannot read the durable: %w", err))
	}
	s.doubt.checkAt = time.Now().Add(retryPause)
}

// Reread reads a durable again, and gives [ErrDeleted] if it is gone or is
// another of the same name.
func Reread(ctx context.Context, js jetstream.JetStream, durable *jetstream.ConsumerInfo) (*jetstream.ConsumerInfo, error) {
	if err := ConnectionErr(js.Conn()); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	isMissing := func(err error) bool {
		return errors.Is(err, jetstream.ErrConsumerNotFound) || errors.Is(err, jetstream.ErrStreamNotFound)
	}
	consumer, err := js.Consumer(ctx, durable.Stream, durable.Name)
	if isMissing(err) {
		// A server that has joined a cluster since Bind can deny a durable that exists.
		time.Sleep(retryPause)
		consumer, err = js.Consumer(ctx, durable.Stream, durable.Name)
	}
	switch {
	case isMissing(err), errors.Is(err, jetstream.ErrNotPullConsumer), err == nil && !isSame(consumer.CachedInfo(), durable):
		return nil, ErrDeleted
	case err != nil:
		return nil, err
	}
	return consumer.CachedInfo(), nil
}

// IdentityKey is the metadata key whose value tells a durable from a later one of
// the same name.
const IdentityKey = "rita-host.id"

// isSame trusts the time of creation only for another tool's durable: an update
// after a restart changes it on some servers.
func isSame(a, b *jetstream.ConsumerInfo) bool {
	if idA, idB := a.Config.Metadata[IdentityKey], b.Config.Metadata[IdentityKey]; idA != "" && idB != "" {
		return idA == idB
	}
	return a.Created.Equal(b.Created)
}

func (s *Source) setTrouble(err error) {
	switch was := s.doubt.trouble; {
	case was == nil && err != nil:
		s.Logger.Warn("dispatch is held up; retrying", "error", err)
	case was != nil && err == nil:
		s.Logger.Info("dispatch resumed")
	}
	s.doubt.trouble = err
}

func (s *Source) fail(err error) {
	if s.doubt.fatal != nil {
		return
	}
	s.doubt = doubt{fatal: err}
	s.ended.Store(true)
	for i := range s.slots {
		s.slots[i].abandon(s.conn.IsConnected())
	}
	s.Logger.Error("dispatch has ended", "error", err, "terminal", true)
}
