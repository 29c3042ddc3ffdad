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
	// booked counts the attempts that have a turn, entered those whose turn has come.
	booked, entered atomic.Int64
}

// enter waits for the attempt's turn, and is false if it is to be handed back.
func (t *throttle) enter(a *attempt) bool {
	if t == nil {
		return true
	}
	turn := t.limiter.Reserve()
	t.booked.Add(1)
	if !pause(a.taking, turn.Delay(), nil) && (turn.Delay() > lastWait || !pause(a.handling, turn.Delay(), nil)) {
		turn.Cancel()
		t.booked.Add(-1)
		return false
	}
	t.entered.Add(1)
	a.throttled = true
	a.delivery.AskForMore()
	return true
}

func (t *throttle) leave(a *attempt) {
	if a.throttled {
		t.entered.Add(-1)
		t.booked.Add(-1)
	}
}

// ceiling keeps a source from fetching events that would wait long for a turn,
// as handing one back raises its count on the server.
func (t *throttle) ceiling() func() int {
	if t == nil {
		return nil
	}
	ahead := 1 + int(t.limiter.Limit()/10)
	return func() int {
		booked := int(t.booked.Load()) // first, or a turn could count twice
		soon := int(max(t.limiter.TokensAt(time.Now())+float64(t.limiter.Limit())*lastWait.Seconds()/2, 0))
		return min(int(t.entered.Load())+ahead, booked+soon)
	}
}
