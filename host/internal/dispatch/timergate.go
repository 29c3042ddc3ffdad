package dispatch

import (
	"context"
	"errors"
	"time"

	"github.com/rita-host/rita-host/host/internal/pull"
	"github.com/rita-host/rita-host/internal/jsutil"
)

var errEventsAhead = errors.New("earlier events have not been delivered")

// timerGate gives each timer to an ordered session once that has every event which was stored
// before the timer arrived. The timer then queues behind those of its key.
type timerGate struct {
	binding *Binding
	session *orderedSession
	route   *timerRoute

	// The timers up to this sequence of their own stream were due while position was the last
	// event, so they share it. Otherwise a reactor that lags would run one window of timers per lag.
	timersThrough, position uint64
	// passed is the last position that the session has reached.
	passed uint64
}

func (g *timerGate) admit(d *pull.Delivery) {
	b, ctx := g.binding, g.session.ctx
	retry := jsutil.RetryConfig{Pause: 5 * time.Millisecond, MaxPause: 250 * time.Millisecond, If: func(err error) bool {
		if errors.Is(err, errEventsAhead) {
			err = nil
		}
		b.report(ctx, taskTimerOrder, err)
		return true
	}}
	if ctx.Err() != nil { // The previous timer may not have reached its position.
		d.Requeue()
		return
	}
	if d.Sequence > g.timersThrough {
		defer b.health.setTaskErr(taskTimerOrder, nil)
		if jsutil.Retry(ctx, retry, func(ctx context.Context) error { return g.advance(ctx, d) }) != nil {
			d.Requeue()
			return
		}
	}
	j := g.route.newJob(d)
	j.key, j.position = b.cfg.OrderKey(d.Message), g.position
	g.route.add(j)
}

// advance finds a timer's position, and returns errEventsAhead until the session has reached it.
func (g *timerGate) advance(ctx context.Context, d *pull.Delivery) error {
	cfg := &g.binding.cfg
	if d.Sequence > g.timersThrough {
		through, err := cfg.Timers.LastSequence(ctx)
		if err != nil {
			return err
		}
		events, err := cfg.Source.JetStream.Stream(ctx, cfg.Source.Durable.Stream)
		if err != nil {
			return err
		}
		g.timersThrough, g.position = max(through, d.Sequence), events.CachedInfo().State.LastSeq
	}
	arrived, missing := g.session.arrivedThrough()
	if missing {
		return errEventsAhead
	}
	if arrived = max(arrived, g.passed); arrived < g.position {
		durable, err := g.binding.readDurable(ctx)
		if err != nil {
			return err
		}
		if durable.NumAckPending == 0 { // After a change of filters, it may have passed events that now match.
			arrived = max(arrived, durable.Delivered.Stream)
		}
		// The durable's own count of pending events can lag behind the stream.
		next, err := jsutil.NextMsg(ctx, cfg.Events, pull.Subjects(&durable.Config), arrived+1)
		if err != nil {
			return err
		} else if next != nil && next.Sequence <= g.position {
			return errEventsAhead
		}
	}
	g.passed = g.position
	return nil
}
