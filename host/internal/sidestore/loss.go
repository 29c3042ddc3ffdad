package sidestore

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/internal/jsutil"
)

// nameState is the record of the ID of the reactor's state bucket.
const nameState = "state"

// watched is a stream whose deletion is reported.
type watched struct {
	*jsutil.Tracker
	// problems has a sentence for each fate but [jsutil.Intact].
	problems map[jsutil.Fate]error
}

func watch(js jetstream.JetStream, name string, logger *slog.Logger, problems map[jsutil.Fate]error) watched {
	return watched{problems: problems, Tracker: jsutil.NewTracker(js, name, func(fate jsutil.Fate) {
		if fate == jsutil.Intact {
			logger.Info("a deleted stream is restored", "stream", name)
		} else {
			logger.Error("stored data is lost", "error", problems[fate])
		}
	})}
}

func (w watched) problem() error { return w.problems[w.Fate()] }

func watchSideStream(js jetstream.JetStream, name string, logger *slog.Logger) watched {
	const lost = "the stream %s was deleted, with all dead letters and waiting redrives of the store; "
	return watch(js, name, logger, map[jsutil.Fate]error{
		jsutil.Deleted:  fmt.Errorf(lost+"restore it from a backup, or restart the host to clear this warning", name),
		jsutil.Replaced: fmt.Errorf(lost+"a new one is in use; replay the reactor to run those events again, and restart the host to clear this warning", name),
	})
}

// StateBucket watches the bucket of a reactor's state.
type StateBucket struct {
	watched
	store ReactorStore
	// needed is true once a call of the current handler has found the bucket deleted.
	needed atomic.Bool
}

// StateBucket returns the reactor's one watcher of its state, which is in the named stream.
func (s ReactorStore) StateBucket(stream string, logger *slog.Logger) *StateBucket {
	bucket := &StateBucket{store: s, watched: watch(s.stream.js, stream, logger, map[jsutil.Fate]error{
		jsutil.Deleted: fmt.Errorf("its state (the stream %s) was deleted, and events that need it wait; "+
			"restore it from a backup, or restart the host to go on with empty state", stream),
		jsutil.Replaced: fmt.Errorf("its state (the stream %s) was deleted and created anew, so the keys from before are gone; "+
			"restore it from a backup, or restart the host to clear this warning", stream),
	})}
	s.state.CompareAndSwap(nil, bucket)
	return s.state.Load()
}

// Ensure opens or creates the bucket, and reports it if it is not the one last opened.
func (b *StateBucket) Ensure(ctx context.Context, cfg jetstream.StreamConfig, size jsutil.Size) (jetstream.Stream, error) {
	return b.store.EnsureRecorded(ctx, nameState, b.Tracker, cfg, size)
}

// EnsureRecorded is [jsutil.Tracker.Ensure] for a stream of the reactor whose ID is in the named
// record. So the tracker also notices a deletion that happened while no host ran.
func (s ReactorStore) EnsureRecorded(ctx context.Context, name string, tracker *jsutil.Tracker, cfg jetstream.StreamConfig, size jsutil.Size) (jetstream.Stream, error) {
	// The stream must also open while the side stream is unavailable. The next call tries again.
	const recordTimeout = 2 * time.Second
	recordCtx, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	last, readErr := s.get(recordCtx, name)
	if readErr == nil {
		tracker.Expect(string(last.Data))
	}
	stream, err := tracker.Ensure(ctx, cfg, size)
	if err == nil && ignoreNotFound(readErr) == nil && (last == nil || string(last.Data) != jsutil.StreamID(stream)) {
		recordCtx, cancel := context.WithTimeout(ctx, recordTimeout)
		defer cancel()
		_, _ = s.put(recordCtx, name, []byte(jsutil.StreamID(stream)))
	}
	return stream, err
}

// IsRecorded reports whether [ReactorStore.EnsureRecorded] has written the named record.
func (s ReactorStore) IsRecorded(ctx context.Context, name string) (bool, error) {
	_, err := s.get(ctx, name)
	return err == nil, ignoreNotFound(err)
}

// Forget deletes the record of [ReactorStore.EnsureRecorded], so that the stream's deletion is no loss.
func (s ReactorStore) Forget(ctx context.Context, name string) error { return s.purge(ctx, name) }

// Use runs a request to the bucket. If the bucket is deleted, it returns an error that
// says so, and [ReactorStore.StateErr] then returns the same.
func (b *StateBucket) Use(ctx context.Context, request func() error) error {
	if b.Fate() == jsutil.Deleted && b.pollDeleted(ctx) {
		return b.problems[jsutil.Deleted]
	}
	err := request()
	if isMissing(err) && b.pollDeleted(ctx) {
		return b.problems[jsutil.Deleted]
	}
	return err
}

func (b *StateBucket) pollDeleted(ctx context.Context) bool {
	b.Poll(ctx, 0)
	deleted := b.Fate() == jsutil.Deleted
	b.needed.Store(deleted)
	return deleted
}

// StateErr returns an error while the handler needs state that is deleted.
func (s ReactorStore) StateErr() error {
	if b := s.state.Load(); b != nil && b.needed.Load() && b.Fate() == jsutil.Deleted {
		return b.problems[jsutil.Deleted]
	}
	return nil
}

// ResetStateErr is for a new handler, which may use no state.
func (s ReactorStore) ResetStateErr() {
	if b := s.state.Load(); b != nil {
		b.needed.Store(false)
	}
}

// Losses describes the reactor's deleted streams, apart from what StateErr reports.
func (s ReactorStore) Losses() (losses []error) {
	if err := s.stream.watched.problem(); err != nil {
		losses = append(losses, err)
	}
	if b := s.state.Load(); b != nil && s.StateErr() == nil {
		if err := b.problem(); err != nil {
			losses = append(losses, err)
		}
	}
	return losses
}

// PollLosses reads each of the reactor's streams that was not polled within the interval.
func (s ReactorStore) PollLosses(ctx context.Context, interval time.Duration) {
	if b := s.state.Load(); b != nil {
		b.Poll(ctx, interval)
	}
	s.stream.watched.Poll(ctx, interval)
}
