package host

import (
	"cmp"
	"context"

	"github.com/rita-host/rita-host/host/internal/dispatch"
	"github.com/rita-host/rita-host/internal/diagnosis"
)

// diagnose fills in the details that ctx asks for, if it does.
func (r *Reactor) diagnose(ctx context.Context, s *ReactorStatus, bindings []dispatch.Status, unserved bool) (err error) {
	d := diagnosis.From(ctx)
	if d == nil {
		return nil
	}
	window := s.Config.MaxAckPending
	d.WindowFull = s.Retrying > 0 && (s.Config.runOrder() == OrderStream || window > 0 && s.Retrying >= window)
	d.Unserved = unserved
	for _, b := range bindings {
		if b.Standby {
			continue
		}
		if b.Streak > d.Streak {
			d.Streak, d.StreakReason = b.Streak, b.StreakReason
		}
		d.RetryReason, d.Stalled = cmp.Or(d.RetryReason, b.LastFailure), cmp.Or(d.Stalled, b.Stalled)
	}
	if s.DeadLetters > 0 {
		d.NewestDeadLetter, err = r.store.sideStream.Reactor(r.name).NewestDeadLetter(ctx)
	}
	return err
}
