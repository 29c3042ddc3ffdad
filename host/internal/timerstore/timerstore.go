// Package timerstore keeps one reactor's timers in a stream of their own, as the server's
// message schedules.
//
// A timer is two messages. Its schedule, on at.TIME.KEY.ID, holds the event, and the server
// moves it to due.timer at its time. Its record, on key.KEY, names the one schedule of the key
// that counts. One subject per key would not do: the server deletes all of a subject after it
// has fired a schedule, and so also one that has just replaced it. And a timer that has fired
// must still be cancellable until it runs.
package timerstore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/host/internal/pull"
	"github.com/rita-host/rita-host/host/internal/sidestore"
	"github.com/rita-host/rita-host/internal/jsutil"
)

const (
	subjectRoot = "$RITA_HOST.timers."
	durableName = "due"
	// nameStream is the side stream's record of the stream's ID.
	nameStream = "timers"
)

// Store is the timers of one reactor. It is safe for concurrent use.
type Store struct {
	js      jetstream.JetStream
	records sidestore.ReactorStore
	cfg     jetstream.StreamConfig
	prefix  string
	tracker *jsutil.Tracker
	opened  atomic.Pointer[jetstream.Stream]
	quota   quota
}

// New returns a reactor's timers. It makes no request.
func New(js jetstream.JetStream, records sidestore.ReactorStore, eventStream, reactor string, replicas int, logger *slog.Logger) *Store {
	s := &Store{js: js, records: records, prefix: subjectRoot + records.ID() + "."}
	s.cfg = jetstream.StreamConfig{
		Name: sidestore.Name("timers", eventStream, reactor), Subjects: []string{s.prefix + ">"}, Replicas: replicas,
		// The Ack of a due timer removes it. Records and schedules have no consumer, and stay.
		Retention:         jetstream.WorkQueuePolicy,
		AllowMsgSchedules: true, AllowMsgTTL: true, AllowRollup: true, Metadata: jsutil.FormatMetadata(),
	}
	s.tracker = jsutil.NewTracker(js, s.cfg.Name, func(fate jsutil.Fate) {
		if fate != jsutil.Intact {
			logger.Error("stored data is lost", "error", s.lost())
		}
	})
	return s
}

func (s *Store) lost() error {
	return fmt.Errorf("its timers (the stream %s) were deleted, so those set before will not fire; restore them from a backup, or restart the host to clear this warning", s.cfg.Name)
}

// Loss returns an error once the stream has been found deleted or replaced.
func (s *Store) Loss() error {
	if s.tracker.Fate() == jsutil.Intact {
		return nil
	}
	return s.lost()
}

// Open creates what is missing, and returns the durable that delivers the due timers. That gets the
// AckWait and BackOff of the reactor's own.
func (s *Store) Open(ctx context.Context, own *jetstream.ConsumerConfig) (*jetstream.ConsumerInfo, error) {
	cfg, size := s.cfg, jsutil.Size{Default: defaultQuota}
	cfg.MaxBytes = size.FitOneOfMany(ctx, s.js, cfg.Replicas)
	stream, err := s.records.EnsureRecorded(ctx, nameStream, s.tracker, cfg, size)
	if err != nil {
		return nil, err
	}
	s.opened.Store(&stream)
	if _, err := jsutil.RaiseReplicas(ctx, s.js, stream, cfg.Replicas); err != nil && jsutil.IsTransient(err) {
		return nil, err // With any other error the timers still work.
	}
	consumer, err := s.js.CreateOrUpdateConsumer(ctx, cfg.Name, jetstream.ConsumerConfig{
		Durable: durableName, FilterSubject: s.prefix + "due.>", AckPolicy: jetstream.AckExplicitPolicy,
		// The window is the server's default: 1,000, or any lower limit.
		MaxDeliver: -1, AckWait: own.AckWait, BackOff: own.BackOff,
		Metadata: map[string]string{pull.IdentityKey: jsutil.StreamID(stream)},
	})
	if err != nil {
		return nil, jsutil.ExplainConsumerLimit(cfg.Name, err)
	}
	return consumer.CachedInfo(), nil
}

// Clear removes all timers. The empty stream stays, as a host need not be permitted to delete
// streams, and deleting it is then no loss.
func (s *Store) Clear(ctx context.Context) error {
	purge := func(ctx context.Context, stream jetstream.Stream) error { return stream.Purge(ctx) }
	if err := s.request(ctx, purge); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	return s.records.Forget(ctx, nameStream)
}

// WasOpened reports whether any host has opened the timers since they were last cleared.
func (s *Store) WasOpened(ctx context.Context) (bool, error) {
	return s.records.IsRecorded(ctx, nameStream)
}

// Durable returns the current info of the durable of [Store.Open].
func (s *Store) Durable(ctx context.Context) (*jetstream.ConsumerInfo, error) {
	consumer, err := s.js.Consumer(ctx, s.cfg.Name, durableName)
	if err != nil {
		return nil, err
	}
	return consumer.CachedInfo(), nil
}

// LastSequence returns a sequence that no timer which is now due exceeds.
func (s *Store) LastSequence(ctx context.Context) (uint64, error) {
	stream, err := s.js.Stream(ctx, s.cfg.Name)
	if err != nil {
		return 0, err
	}
	return stream.CachedInfo().State.LastSeq, nil
}

// requestTimeout bounds a request that is not retried, so that a lost one does not use up its caller's time.
const requestTimeout = 5 * time.Second

// request runs send on the stream, which it does not create.
func (s *Store) request(ctx context.Context, send func(context.Context, jetstream.Stream) error) error {
	if !jsutil.HasRetry(s.js) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, requestTimeout)
		defer cancel()
	}
	if s.opened.Load() == nil {
		stream, err := jsutil.OpenStream(ctx, s.js, s.cfg)
		if err != nil {
			return err
		}
		s.opened.Store(&stream)
	}
	return send(ctx, *s.opened.Load())
}

// first returns the first message from a sequence on whose name matches a pattern, or nil.
func (s *Store) first(ctx context.Context, pattern string, from uint64) (msg *jetstream.RawStreamMsg, _ error) {
	err := s.request(ctx, func(ctx context.Context, stream jetstream.Stream) (err error) {
		msg, err = jsutil.NextMsg(ctx, stream, []string{s.prefix + pattern}, from)
		return err
	})
	return msg, err
}

// last returns the last message of a name, or nil.
func (s *Store) last(ctx context.Context, name string) (msg *jetstream.RawStreamMsg, _ error) {
	err := s.request(ctx, func(ctx context.Context, stream jetstream.Stream) (err error) {
		msg, err = stream.GetLastMsgForSubject(ctx, s.prefix+name)
		return err
	})
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	return msg, err
}

func (s *Store) purge(ctx context.Context, name string, opts ...jetstream.StreamPurgeOpt) error {
	return s.request(ctx, func(ctx context.Context, stream jetstream.Stream) error {
		return stream.Purge(ctx, append(opts, jetstream.WithPurgeSubject(s.prefix+name))...)
	})
}
