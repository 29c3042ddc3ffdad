package sdktest

import (
	"time"

	"github.com/rita-host/rita-host/abi"
)

// TimerChange is a timer that the handler has set or cancelled.
type TimerChange struct {
	Key, Tenant string
	Cancelled   bool
	// Event is the timer's event, whose Time is the one that the handler gave. After is how far
	// [Plugin.Advance] must move time for it to fire. Both are zero for a cancelled timer.
	Event abi.Event
	After time.Duration
}

// Fired is the delivery of a timer that fell due.
type Fired struct {
	Result
	Key string
	// Event is as the handler got it. Pass it to [Plugin.Retry] for more attempts.
	Event abi.Event
}

// Advance moves time by d: state keys expire, and each timer that falls due is delivered once,
// in the order of their times. That includes timers which are set meanwhile. The test fails if
// more than 10,000 fall due.
//
// The handler's clock does not move. A timer that is a whole number of seconds from the Time of
// its cause waits that long, and any other waits as long as the real clock says.
func (p *Plugin) Advance(d time.Duration) []Fired {
	p.t.Helper()
	if d < 0 {
		p.t.Fatalf("Advance: d is %v; time only moves forward", d)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	var fired []Fired
	err := p.timers.Advance(p.t.Context(), d, p.state.Age, func(key string, due *abi.Event) {
		ev := p.complete(*due)
		fired = append(fired, Fired{p.deliver(ev), key, ev})
	})
	if err != nil {
		p.t.Fatalf("Advance: %v", err)
	}
	return fired
}
