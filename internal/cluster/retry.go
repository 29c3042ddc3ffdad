// Package cluster makes JetStream on a cluster answer as a single server does.
//
// A group that has lost its leader elects another in 4 to 9 seconds. Meanwhile its
// members drop requests, refuse them, answer from stale state, or deny what exists.
// So requests are repeated until a leader answers, and a denial counts only when the
// leader of the metadata confirms it.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// Patience bounds one request with all its tries. It outlasts two elections.
	Patience = 20 * time.Second

	// A try is short because a dropped request gets no answer, and each is longer
	// than the last because a busy server's answer is late.
	firstTry  = time.Second
	tryGrowth = 250 * time.Millisecond
	pause     = 100 * time.Millisecond
)

// passing is an answer that another try may better.
type passing string

func (p passing) Error() string { return string(p) }

const (
	errLeaderless   passing = "a replica answered that has no leader"
	errDisconnected passing = "not connected to NATS"
	errDenied       passing = "a node denies what the cluster lists"
)

func passes(err error) bool {
	_, ok := errors.AsType[passing](err)
	return ok || CodeOf(err) == codeNoPeers || IsAbsence(CodeOf(err)) ||
		errors.Is(err, context.DeadlineExceeded) || errors.Is(err, nats.ErrNoResponders)
}

// retry repeats a request, which must be safe to repeat, while its failure is one
// that passes. Giving up is a [context.DeadlineExceeded].
func retry[T any](ctx context.Context, conn *nats.Conn, request func(context.Context) (T, error)) (T, error) {
	return retryEvery(ctx, conn, firstTry, request)
}

func retryEvery[T any](ctx context.Context, conn *nats.Conn, limit time.Duration, request func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	var none T
	why, began := "silence", time.Now()
	for {
		result, err := try(ctx, conn, limit, request)
		if !passes(err) {
			return result, err
		}
		if errors.Is(err, context.DeadlineExceeded) {
			limit += tryGrowth
		} else {
			why = err.Error()
		}
		Repeating(ctx, began, err)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return none, fmt.Errorf("no leader in the cluster has answered (%s): %w; check that most of its nodes are up, and this user's permissions", why, ctx.Err())
		}
	}
}

func try[T any](ctx context.Context, conn *nats.Conn, limit time.Duration, request func(context.Context) (T, error)) (none T, _ error) {
	// The client would buffer the request, and send it when it is given up.
	if conn.IsReconnecting() {
		return none, errDisconnected
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return request(ctx)
}

// led refuses what a replica says by itself.
func led(group *jetstream.ClusterInfo) error {
	if IsLeaderless(group) {
		return errLeaderless
	}
	return nil
}

// IsLeaderless says that a replica has answered by itself, from what may be stale.
func IsLeaderless(group *jetstream.ClusterInfo) bool {
	return IsReplicated(group) && group.Leader == ""
}

// IsReplicated says that a stream or a consumer is on several nodes.
func IsReplicated(group *jetstream.ClusterInfo) bool {
	return group != nil && (group.RaftGroup != "" || len(group.Replicas) > 0)
}
