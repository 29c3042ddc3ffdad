// Package retry repeats requests that a server's restart or an election has
// lost or refused. Unlike package cluster, it wraps whole calls, those of package
// host too, and on a single server as well.
package retry

import (
	"context"
	"errors"
	"regexp"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/internal/cluster"
)

const (
	// Limit bounds a request with all of its repeats.
	Limit = cluster.Patience
	// Soon is the patience for a request that is cheap to repeat.
	Soon = time.Second

	pause = 200 * time.Millisecond
)

// ErrAgain marks an error as one that passes.
var ErrAgain = errors.New("the server is not ready")

// codeInText finds JetStream's code in an error of package host, which keeps only the text.
var codeInText = regexp.MustCompile(`API error: code=\d+ err_code=(\d+)`)

// Do repeats request while its trouble may pass, up to [Limit]. Nothing tells of
// a request that was lost, so the first attempt ends after patience, and each
// that runs out doubles it.
func Do(ctx context.Context, patience time.Duration, request func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, Limit)
	defer cancel()
	for began := time.Now(); ; {
		attempt, cancel := context.WithTimeout(limited, patience)
		err := request(attempt)
		if attempt.Err() != nil {
			patience *= 2
		}
		cancel()
		if !Passes(err) {
			return err
		}
		cluster.Repeating(limited, began, err)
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
	for _, found := range codeInText.FindAllStringSubmatch(err.Error(), -1) {
		if code, err := strconv.ParseUint(found[1], 10, 16); err == nil && cluster.IsAbsence(jetstream.ErrorCode(code)) {
			return true
		}
	}
	return false
}
