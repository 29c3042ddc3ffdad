package admin

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/supervisor"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/verdict"
	"github.com/rita-host/rita-host/host"
)

const (
	// maxListed is how many of a reactor's dead letters a report lists.
	maxListed = 10
	// relistAfter bounds the age of that list while the count suggests no change.
	relistAfter = 15 * time.Second
)

// stats is what a scrape reads from JetStream. A nil part is unknown.
type stats struct {
	consumer    *consumerStats
	deadLetters *uint64
}

type consumerStats struct {
	host.ReactorInfo
	// oldest is zero when no event is unfinished.
	oldest time.Time
}

// ageOf is never negative, even if the server's clock is ahead.
func ageOf(oldest time.Time) time.Duration {
	if oldest.IsZero() {
		return 0
	}
	return max(time.Since(oldest), 0)
}

// details is what the page reads from JetStream.
type details struct {
	facts       verdict.Facts
	deadLetters *uint64
	list        []Failure
	listed      time.Time
}

// handleOf also finds a reactor that is not running here, as that is when its
// backlog grows.
func handleOf(ctx context.Context, state supervisor.State) (*host.Reactor, error) {
	if state.Handle != nil {
		return state.Handle, nil
	}
	return state.Events.GetReactor(ctx, state.Config.Name())
}

func readStats(ctx context.Context, state supervisor.State, _ stats) (s stats, err error) {
	var info *host.ReactorInfo
	handle, err := handleOf(ctx, state)
	if err == nil {
		info, err = handle.Info(ctx)
	}
	if err == nil {
		s.consumer, err = readConsumerStats(ctx, handle, *info)
	}
	var countErr error
	s.deadLetters, countErr = countDeadLetters(ctx, state)
	return s, cmp.Or(err, countErr)
}

func readConsumerStats(ctx context.Context, handle *host.Reactor, info host.ReactorInfo) (_ *consumerStats, err error) {
	d := &consumerStats{ReactorInfo: info}
	if info.Pending > 0 || info.Unacknowledged > 0 || info.Config.Timers || info.Config.Schedule != "" {
		if d.oldest, err = handle.OldestPending(ctx); err != nil {
			return nil, err
		}
	}
	return d, nil
}

func countDeadLetters(ctx context.Context, state supervisor.State) (*uint64, error) {
	n, err := state.Events.CountDeadLetters(ctx, state.Config.Name())
	if err != nil {
		return nil, err
	}
	return &n, nil
}

func readDetails(ctx context.Context, state supervisor.State, last details) (d details, err error) {
	handle, err := handleOf(ctx, state)
	if err == nil {
		d.facts, err = verdict.Read(ctx, state.Events, handle)
	}
	switch {
	case err == nil:
		d.deadLetters = &d.facts.Status.DeadLetters
	case errors.Is(err, host.ErrReactorNotFound): // Dead letters outlive their consumer.
		d.deadLetters, err = countDeadLetters(ctx, state)
	}
	switch {
	case err != nil, *d.deadLetters == 0:
	case last.isListCurrent(*d.deadLetters):
		d.list, d.listed = last.list, last.listed
	default:
		if d.list, err = listDeadLetters(ctx, state); err == nil {
			d.listed = time.Now()
		}
	}
	return d, err
}

// isListCurrent reports whether the oldest dead letters are likely unchanged at a new count.
func (d details) isListCurrent(count uint64) bool {
	return time.Since(d.listed) < relistAfter && (count == *d.deadLetters || count > *d.deadLetters && len(d.list) == maxListed)
}

func listDeadLetters(ctx context.Context, state supervisor.State) (list []Failure, _ error) {
	for dead, err := range state.Events.DeadLetters(ctx, state.Config.Name(), 0) {
		if err != nil {
			return nil, err
		}
		list = append(list, failureOf(dead))
		if len(list) == maxListed {
			break
		}
	}
	return list, nil
}
