package plugin

import (
	"context"
	"errors"
	"time"
)

// hostChunkSize is the most bytes that a host call works through between two
// checks of the watchdog.
const hostChunkSize = 16 << 10

var errTimeLimit = errors.New("time limit")

// epoch lets the watchdog read only the monotonic clock, at half the cost of
// time.Now.
var epoch = time.Now()

// watchdog stops a guest whose time is up. It needs no timer or goroutine,
// because the guest keeps coming to it: through the ticks that package meter
// adds, and through every host call.
type watchdog struct {
	limit time.Duration
	life  context.Context // ends when the plugin closes

	ctx     context.Context
	started time.Duration // since epoch
	cause   error         // why the guest was stopped, if it was
}

func (w *watchdog) arm(ctx context.Context) {
	w.ctx, w.started = ctx, time.Since(epoch)
}

func (w *watchdog) remaining() time.Duration {
	return w.limit - (time.Since(epoch) - w.started)
}

// check returns only if the guest may go on. Otherwise it panics, which wazero
// turns into the error of the guest's call.
func (w *watchdog) check() {
	switch {
	case w.remaining() <= 0:
		w.cause = errTimeLimit
	case w.ctx.Err() != nil:
		w.cause = w.ctx.Err()
	case w.life.Err() != nil:
		w.cause = errClosed
	default:
		return
	}
	panic(w.cause)
}

// bound gives the context for a host call that waits, which ends when the guest
// must. Only such calls pay for a timer.
func (w *watchdog) bound() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(w.ctx, w.remaining())
	stop := context.AfterFunc(w.life, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// sleep is the guest's sleep, which ends when the guest must.
func (w *watchdog) sleep(nanos int64) {
	timer := time.NewTimer(min(time.Duration(nanos), w.remaining()))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-w.ctx.Done():
	case <-w.life.Done():
	}
	w.check()
}
