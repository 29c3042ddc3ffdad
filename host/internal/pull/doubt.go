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
	// missed says that the last check found no durable. It takes two, because
	// a cluster that is starting can deny one that exists.
	missed bool
	// trouble passes; fatal does not.
	trouble, fatal error
}

func (d *doubt) stopsPulls() bool { return d.open || d.fatal != nil }

func (s *Source) suspect(checkAt time.Time) {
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
	info, err := s.readDurable()
	s.mu.Lock()

	missing := errors.Is(err, jetstream.ErrConsumerNotFound) || errors.Is(err, jetstream.ErrStreamNotFound)
	switch {
	case errors.Is(err, errClosed):
		s.fail(err)
	case missing && s.doubt.missed, errors.Is(err, jetstream.ErrNotPullConsumer),
		err == nil && !info.Created.Equal(s.Durable.Created):
		s.fail(ErrDeleted)
	case err == nil:
		s.doubt.open = false
		// Only a pull that works can clear these two.
		if !errors.Is(s.doubt.trouble, errRefused) && !errors.Is(s.doubt.trouble, errUnanswered) {
			s.setTrouble(nil)
		}
	case !missing && s.conn.IsConnected():
		s.setTrouble(fmt.Errorf("cannot read the durable: %w", err))
	}
	s.doubt.missed, s.doubt.checkAt = missing, time.Now().Add(retryPause)
}

func (s *Source) readDurable() (*jetstream.ConsumerInfo, error) {
	switch {
	case s.conn.IsClosed():
		return nil, errClosed
	case !s.conn.IsConnected():
		return nil, errDisconnected
	}
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	consumer, err := s.JetStream.Consumer(ctx, s.Durable.Stream, s.Durable.Name)
	if err != nil {
		return nil, err
	}
	return consumer.CachedInfo(), nil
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
	for i := range s.slots {
		s.slots[i].abandon(s.conn.IsConnected())
	}
	s.Logger.Error("dispatch has ended", "error", err, "terminal", true)
}
