package inmem

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/rita-host/rita-host/abi"
)

// MaxFired bounds the timers that one move of time fires, as a handler may set new ones for ever.
const MaxFired = 10_000

// TimerChange is a timer that was set or cancelled.
type TimerChange struct {
	Key, Tenant string
	Cancelled   bool
	// Event is as the handler set it, and After is how far time must move for it to fire.
	Event abi.Event
	After time.Duration
}

// Timers is a plugin.Timers that collects the changes, and keeps each timer until
// [Timers.Advance] has moved time far enough. The guest's clock stays the real one.
type Timers struct {
	Collector[TimerChange]
	history *History

	mu sync.Mutex
	// clock is the zero time plus all moves.
	clock   time.Time
	waiting []timer // in the order in which they fire
	// changedBy has the highest sequence of the events that have changed each key.
	changedBy map[scopedKey]uint64
	// began is when the current delivery began, and fired is the timer that fired last.
	began time.Time
	fired timer
}

type timer struct {
	key   string
	event abi.Event
	due   time.Time // on Timers.clock
	// setOnRealClock is when the delivery began that set it, or zero if it counts from an event's time.
	setOnRealClock time.Time
}

// NewTimers returns no timers. history is that of the same reactor.
func NewTimers(history *History) *Timers {
	return &Timers{history: history, changedBy: map[scopedKey]uint64{}}
}

// BeginDelivery must be called before each call of the handler.
func (t *Timers) BeginDelivery() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.began = time.Now()
}

// ForgetOrder lets the next change of each key apply, whatever the sequence of its cause.
func (t *Timers) ForgetOrder() {
	t.mu.Lock()
	defer t.mu.Unlock()
	clear(t.changedBy)
}

// ChangeTimers never fails. As in production, it ignores a change whose cause is stored before
// that of the key's last change.
func (t *Timers) ChangeTimers(_ context.Context, changes ...abi.TimerChange) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	for _, change := range changes {
		id, sequence := scopedKey{change.Cause.Tenant, change.Key}, change.Cause.Sequence
		if sequence > 0 && sequence < t.changedBy[id] {
			continue
		}
		t.changedBy[id] = max(t.changedBy[id], sequence)
		seen := TimerChange{Key: change.Key, Tenant: change.Cause.Tenant, Cancelled: change.Event == nil}
		t.waiting = slices.DeleteFunc(t.waiting, func(w timer) bool { return w.key == seen.Key && w.event.Tenant == seen.Tenant })
		if !seen.Cancelled {
			seen.Event, seen.After = *change.Event, t.set(change, now)
		}
		t.Add(seen)
	}
	return nil
}

// set adds a timer, and returns its wait.
func (t *Timers) set(change abi.TimerChange, now time.Time) time.Duration {
	added := timer{key: change.Key, event: *change.Event}
	added.event.Meta, added.event.Data = maps.Clone(added.event.Meta), slices.Clone(added.event.Data)
	at, from := added.event.Time, change.Cause.Time
	wait := at.Sub(from)
	if !t.countsFromCause(at, change.Cause, now) {
		from, wait, added.setOnRealClock = now, realWait(at, t.began, now), t.began
	}
	if wait <= 0 {
		wait, added.event.Time = 0, from.UTC()
	}
	added.due = t.clock.Add(wait)
	t.history.noteTimer(added.event.ID, wait == 0)
	t.waiting = slices.Insert(t.waiting, sort.Search(len(t.waiting), func(i int) bool { return t.waiting[i].due.After(added.due) }), added)
	return wait
}

// countsFromCause reports whether the handler has derived at from its event's time, and not from
// the real clock. The two agree in production, but not for a fixed time or after a move. The sign
// is that at is a whole number of seconds from the event's time.
func (t *Timers) countsFromCause(at time.Time, cause *abi.Event, now time.Time) bool {
	if at.Nanosecond() != cause.Time.Nanosecond() {
		return false
	}
	// A handler that reads the real clock in seconds, and sets its fired timer again, moves it
	// only by the real time that has passed.
	earlier := t.fired.setOnRealClock
	isRepeat := cause.ID == t.fired.event.ID && !earlier.IsZero() && at.Nanosecond() == 0
	return !isRepeat || at.Unix()-cause.Time.Unix() > now.Unix()-earlier.Unix()
}

// realWait returns what a handler has added to the real clock to get at. It has read the clock
// between began and ended, so of the possible waits this is the roundest.
func realWait(at, began, ended time.Time) time.Duration {
	for _, resolution := range []time.Duration{time.Second, time.Millisecond, time.Microsecond} {
		if at.Truncate(resolution).Equal(at) {
			began = began.Truncate(resolution)
			break
		}
	}
	least, most := at.Sub(ended), at.Sub(began)
	for _, unit := range []time.Duration{time.Hour, time.Minute, time.Second} {
		if round := most.Truncate(unit); round >= least {
			return round
		}
	}
	return least
}

// Advance moves time by d. It calls fire for each timer as it falls due, also for those that
// are set meanwhile, and calls age with each step between them. The event lacks only its Subject
// and IdempotencyKey. Time stops if ctx ends, or after [MaxFired] timers.
func (t *Timers) Advance(ctx context.Context, d time.Duration, age func(time.Duration), fire func(key string, ev *abi.Event)) error {
	for count := 0; ctx.Err() == nil; count++ {
		step, due := t.step(d)
		age(step)
		if d -= step; !due {
			return nil
		}
		if count == MaxFired {
			return fmt.Errorf("%d timers have fired and more are due; move time in shorter steps, or look for a timer that sets itself with no wait", MaxFired)
		}
		next := t.takeFirst()
		fire(next.key, &next.event)
	}
	return ctx.Err()
}

// step moves the clock by at most d, up to the first timer, and reports whether that is due.
func (t *Timers) step(d time.Duration) (moved time.Duration, due bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if due = len(t.waiting) > 0 && t.waiting[0].due.Sub(t.clock) <= d; due {
		d = t.waiting[0].due.Sub(t.clock)
	}
	t.clock = t.clock.Add(d)
	return d, due
}

func (t *Timers) takeFirst() timer {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.fired, t.waiting = t.waiting[0], t.waiting[1:]
	t.fired.event.Attempt = 1
	return t.fired
}
