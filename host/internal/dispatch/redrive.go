package dispatch

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rita-host/rita-host/host/internal/pull"
	"github.com/rita-host/rita-host/host/internal/settle"
	"github.com/rita-host/rita-host/host/internal/side"
)

const (
	// redriveIdlePoll finds the redrives whose nudge got lost.
	redriveIdlePoll = 15 * time.Second
	redriveBusyPoll = time.Second
	// redrivePullLife is short because a swap waits for it with nothing to do.
	redrivePullLife = 100 * time.Millisecond
)

// redrives runs the dead letters that an operator has sent back. It pulls only
// while there are some, so that it costs an idle reactor next to nothing.
type redrives struct {
	*Binding
	handling, taking context.Context
	// paused has the prefetched ones handed back.
	paused atomic.Bool
}

func (b *Binding) runRedrives(handling, taking context.Context) {
	r := &redrives{Binding: b, handling: handling, taking: taking}
	defer b.clearTrouble(redriving)
	for {
		wait := redriveIdlePoll
		wanted, err := r.wanted()
		if wanted {
			wait, err = redrivePullLife, r.work()
		}
		if err != nil && taking.Err() == nil && b.conn().IsConnected() {
			b.setTrouble(redriving, fmt.Errorf("cannot look for redrives: %w", err))
		} else {
			b.clearTrouble(redriving)
		}
		if err != nil {
			wait = redriveBusyPoll
		}
		if !pause(taking, wait, b.redriveNudges) {
			return
		}
	}
}

// wanted says that there are redrives, and that the reactor is not paused.
func (r *redrives) wanted() (bool, error) {
	if some, err := r.cfg.Shelf.HasRedrives(r.taking); !some {
		return false, err
	}
	durable, err := r.readDurable(r.taking)
	if errors.Is(err, pull.ErrDeleted) {
		return false, nil
	}
	return err == nil && !durable.Paused, err
}

func (r *redrives) work() error {
	cfg := r.cfg.Source
	var err error
	if cfg.Durable, err = r.cfg.Shelf.RedriveDurable(r.taking, &cfg.Durable.Config); err != nil {
		return err
	}
	taking, stop := context.WithCancel(r.taking)
	defer stop()
	run := &redrives{Binding: r.Binding, handling: r.handling, taking: taking}
	cfg.Excuses, cfg.LongestPull, cfg.Ceiling = r.cfg.RedriveExcuses, redrivePullLife, r.throttle.ceiling()
	cfg.Deliver = func(d *pull.Delivery) { r.workers.submit(job{d, run}) }
	source, err := pull.Start(taking, cfg)
	if err != nil {
		return err
	}
	r.clearTrouble(redriving)
	for pause(taking, redriveBusyPoll, r.redriveNudges) && !errors.Is(source.Err(), pull.ErrDeleted) {
		if wanted, err := r.wanted(); err == nil && !wanted {
			run.paused.Store(true)
			break
		}
	}
	stop()
	<-source.Done()
	return nil
}

func (r *redrives) begin(d *pull.Delivery) (attempt, bool) {
	if r.handling.Err() != nil || r.paused.Load() || d.Orphaned() {
		d.HandBack()
		return attempt{}, false
	}
	letter, err := r.cfg.Shelf.Assemble(r.handling, d.Sequence, d.Msg.Data)
	switch {
	case errors.Is(err, side.ErrMissing):
		d.Ack()
	case err != nil:
		r.cfg.Source.Logger.Warn("cannot read a redrive; retrying", "error", err)
		d.Nak(redriveIdlePoll)
	default:
		a := attemptAt(r.handling, r.taking, d)
		a.message, a.sequence, a.stored, a.redelivered, a.redrive = letter.Message, letter.Sequence, letter.Stored, true, letter
		return a, true
	}
	return attempt{}, false
}

func (r *redrives) end(a attempt, decision settle.Decision) {
	// The record goes first: one that was answered but stayed would count as
	// waiting for ever.
	if decision.Action.Final() {
		if err := r.cfg.Shelf.Discard(context.WithoutCancel(r.handling), a.redrive); err != nil {
			r.cfg.Source.Logger.Warn("cannot remove a finished redrive; it may run again", "seq", a.sequence, "error", err)
			decision = settle.Decision{Action: settle.Retry, Delay: redriveBusyPoll}
		}
	}
	answer(a, decision)
}
