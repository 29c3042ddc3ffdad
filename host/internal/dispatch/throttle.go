package dispatch

import (
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// lastWait is the longest that a drain waits for an event's turn.
const lastWait = time.Second

// throttle spaces the handler's calls. A nil one lets all through.
type throttle struct {
	limiter *rate.Limiter
	entered atomic.Int64
}

// enter waits for the attempt's turn, and is false if it is to be handed back.
func (t *throttle) enter(a *attempt) bool {
	if t == nil {
		return true
	}
	turn := t.limiter.Reserve()
	if !pause(a.taking, turn.Delay(), nil) && (turn.Delay() > lastWait || !pause(a.handling, turn.Delay(), nil)) {
		turn.Cancel()
		return false
	}
	t.entered.Add(1)
	a.delivery.AskForMore()
	return true
}

func (t *throttle) leave() {
	if t != nil {
		t.entered.Add(-1)
	}
}

// ceiling keeps a source from fetching events that would wait long for a turn.
func (t *throttle) ceiling() func() int {
	if t == nil {
		return nil
	}
	ahead := 1 + int(t.limiter.Limit()/10)
	return func() int { return int(t.entered.Load()) + ahead }
}
