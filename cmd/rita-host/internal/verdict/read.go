package verdict

import (
	"context"
	"errors"

	"github.com/rita-host/rita-host/host"
	"github.com/rita-host/rita-host/internal/diagnosis"
)

// Read asks the server and every bound host for the facts. With an error, Status is set if
// only a later read failed.
func Read(ctx context.Context, store *host.Store, reactor *host.Reactor) (f Facts, err error) {
	s, err := reactor.Status(diagnosis.With(ctx, &f.Details))
	if err != nil {
		return Facts{}, err
	}
	f.Status = s
	if s.Pending > 0 || s.Unacknowledged > 0 || s.Config.Timers || s.Config.Schedule != "" {
		if f.Oldest, err = reactor.OldestPending(ctx); err != nil {
			return f, err
		}
	}
	if f.NewestDeadLetter == 0 {
		return f, nil
	}
	switch letter, err := store.DeadLetter(ctx, reactor.Name(), f.NewestDeadLetter); {
	case err == nil:
		f.DeadLetterTime, f.DeadLetterReason = letter.Time, letter.Reason
	case !errors.Is(err, host.ErrDeadLetterNotFound): // It may just have been redriven.
		return f, err
	}
	return f, nil
}
