// Package retry repeats requests that a server's restart or an election has
// lost or refused.
package retry

import (
	"context"
	"errors"
	"regexp"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// Limit bounds a request with all of its repeats. It outlasts two elections,
	// which take up to 9 seconds each.
	Limit = 20 * time.Second
	// Soon is the patience for a request that is cheap to repeat.
	Soon = time.Second

	pause = 200 * time.Millisecond
)

// ErrAgain marks an error as one that passes.
var ErrAgain = errors.New("the server is not ready")

// passingCode matches JetStream's codes for unavailable, not the leader, an offline
// stream or consumer, and a duplicate in flight. Package host keeps only their text.
var passingCode = regexp.MustCompile(`API error: code=\d+ err_code=(10008|10009|10118|10119|10158)\b`)

// Do repeats request while its trouble may pass, up to [Limit]. Nothing tells of
// a request that was lost, so the first attempt ends after patience, and each
// that runs out doubles it.
func Do(ctx context.Context, patience time.Duration, request func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, Limit)
	defer cancel()
	for {
		attempt, cancel := context.WithTimeout(limited, patience)
		err := request(attempt)
		if attempt.Err() != nil {
			patience *= 2
		}
		cancel()
		if !Passes(err) {
			return err
		}
		select {
		case <-limited.Done():
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return err
		case <-time.After(pause):
		}
	}
}

// Get is [Do] for a request that is cheap to repeat and has a result.
func Get[T any](ctx context.Context, request func(context.Context) (T, error)) (result T, err error) {
	err = Do(ctx, Soon, func(ctx context.Context) (err error) {
		result, err = request(ctx)
		return err
	})
	return result, err
}

// Passes says that err is the server's absence, not its verdict.
func Passes(err error) bool {
	if err == nil {
		return false
	}
	for _, passing := range []error{
		ErrAgain, context.DeadlineExceeded, nats.ErrTimeout, nats.ErrNoResponders, nats.ErrDisconnected,
		nats.ErrConnectionReconnecting, nats.ErrReconnectBufExceeded, jetstream.ErrNoStreamResponse,
	} {
		if errors.Is(err, passing) {
			return true
		}
	}
	return passingCode.MatchString(err.Error())
}
