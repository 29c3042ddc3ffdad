package broker

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/retry"
	"github.com/rita-host/rita-host/internal/cluster"
)

const (
	retryPause = 250 * time.Millisecond
	// remindEvery is how often a wait is logged.
	remindEvery = 30 * time.Second
)

// wait paces the tries at something, and says now and then why it takes so long.
type wait struct {
	log    *slog.Logger
	what   string
	logged time.Time
}

func newWait(log *slog.Logger, what string) *wait { return &wait{log: log, what: what} }

func (w *wait) pause(ctx context.Context, why error) error {
	if ctx.Err() == nil && time.Since(w.logged) >= remindEvery {
		w.logged = time.Now()
		w.log.Warn("waiting for "+w.what, "error", why)
	}
	select {
	case <-time.After(retryPause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// LoggingWaits has the requests under ctx say when an election holds them up. Any
// stream or durable can lack a leader while the rest have one.
func (b *Broker) LoggingWaits(ctx context.Context) context.Context {
	if !b.clustered {
		return ctx
	}
	reminder := rate.Sometimes{Interval: remindEvery}
	return cluster.WithNotice(ctx, func(why error) {
		reminder.Do(func() { b.log.Warn("waiting for the NATS cluster to elect a leader", "error", why) })
	})
}

// awaitJetStream asks a single server once. On a cluster it waits for a leader: a
// host until ctx ends, and a command for [retry.Limit].
func (b *Broker) awaitJetStream(ctx context.Context) error {
	if !b.clustered {
		return b.probe(ctx, requestTimeout)
	}
	w, began := newWait(b.log, "the NATS cluster to have a leader; most of its nodes must be up, with JetStream"), time.Now()
	// A cluster with no leader drops requests, so the first try is short. Each is
	// longer than the last, for a server that is only slow.
	for limit := retry.Soon; ; limit = min(limit+retryPause, requestTimeout/2) {
		err := b.probe(ctx, limit)
		// The client takes no responders for "not enabled", as on a node that is starting.
		passes := retry.Passes(err) || errors.Is(err, jetstream.ErrJetStreamNotEnabled)
		if !passes || !b.serving && time.Since(began) > retry.Limit {
			return err
		}
		if err := w.pause(ctx, err); err != nil {
			return err
		}
	}
}

func (b *Broker) probe(ctx context.Context, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	_, err := b.js.AccountInfo(ctx)
	return err
}
