//go:build unix

package faultrun

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/rita-host/rita-host/host"
)

// timerReactors get the events that change a timer, and have a tick each second.
var timerReactors = []reactor{
	{"timers-serial", 1, host.OrderNone, 0},
	{"timers-wide", 64, host.OrderNone, 0},
	{"timers-batch-entity", 64, host.OrderEntity, 16},
}

const timedType = "timed"

// timerChange is what an event does to a timer.
type timerChange struct {
	action, key string
	wait        time.Duration
	// next is the following change of the key, which cancels or replaces this one's timer.
	next *event
}

// planTimers has the events of some entities set, replace and cancel timers.
func planTimers(random *rand.Rand, events []*event) {
	isTimed, lastSet := map[string]bool{}, map[string]*event{}
	for _, ev := range events {
		if _, known := isTimed[ev.entity]; !known {
			isTimed[ev.entity] = random.IntN(6) == 0
		}
		if !isTimed[ev.entity] {
			continue
		}
		ev.timer = &timerChange{action: "set", key: fmt.Sprint("key-", ev.sequence), wait: time.Duration(random.Int64N(int64(2 * time.Second)))}
		if earlier, choice := lastSet[ev.entity], random.IntN(5); earlier != nil && choice < 3 {
			earlier.timer.next, ev.timer.key = ev, earlier.timer.key
			if choice < 2 {
				ev.timer.action, lastSet[ev.entity] = "cancel", nil
				continue
			}
		}
		lastSet[ev.entity] = ev
	}
}

// timerLedger is the HTTP server that the guests of the timerReactors call.
type timerLedger struct {
	events []*event
	// ignored is an action that the guests are not told to do.
	ignored string

	mu sync.Mutex
	// storedBy is a time by which each event was stored.
	storedBy  map[uint64]time.Time
	byReactor []timerEntries
	findings  []finding
}

// timerEntries is the ledger of one reactor. A timer is known by the event that has set it.
type timerEntries struct {
	// ackedBy has a time by which each event was acknowledged, up to the ack floor.
	ackedBy  []time.Time
	calls    map[string]int
	keys     map[string]string
	fired    map[uint64]int
	lastTick time.Time
}

func newTimerLedger(events []*event, ignored string) *timerLedger {
	l := &timerLedger{events: events, ignored: ignored, storedBy: map[uint64]time.Time{}}
	for range timerReactors {
		l.byReactor = append(l.byReactor, timerEntries{calls: map[string]int{}, keys: map[string]string{}, fired: map[uint64]int{}})
	}
	return l
}

func (l *timerLedger) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	var reactor int
	var kind, key string
	var sequence uint64
	var nanos int64
	_, pathErr := fmt.Sscanf(req.URL.Path, "/timers/%d", &reactor)
	if _, err := fmt.Fscan(req.Body, &kind, &sequence, &nanos, &key); errors.Join(pathErr, err) != nil {
		return // The host has gone.
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	e, due, name := &l.byReactor[reactor], time.Unix(0, nanos), fmt.Sprint(kind, " ", sequence)
	if kind == "tick" {
		name, e.lastTick = fmt.Sprint(kind, " ", due), due
	}
	if known := e.keys[name]; known != "" && known != key {
		l.find(alteredKey, reactor, name)
	}
	e.keys[name], e.calls[name] = key, e.calls[name]+1
	result, change := ack, timerChange{action: "none", key: "none"}
	if sequence%7 == 1 && e.calls[name] == 1 {
		result = nak
	}
	if kind == timedType && l.events[sequence-1].timer.action != l.ignored {
		change = *l.events[sequence-1].timer
	} else if kind == "due" {
		l.checkFiring(reactor, l.events[sequence-1], due)
		e.fired[sequence] += oneIf(result == ack)
	}
	fmt.Fprintln(w, result, change.action, change.key, int64(change.wait))
}

// checkFiring compares with the time at which a timer fell due, because a host can be frozen
// between its check and its call. With order, it is enough that the cancel was stored by then.
func (l *timerLedger) checkFiring(reactor int, set *event, due time.Time) {
	if time.Now().Before(due) {
		l.find(firedEarly, reactor, fmt.Sprint("the timer of event ", set.sequence))
	}
	next, ackedBy := set.timer.next, l.byReactor[reactor].ackedBy
	if next == nil {
		return
	}
	cancelledBy, isKnown := l.storedBy[next.sequence]
	if r := timerReactors[reactor]; r.order == host.OrderNone && r.window > 1 {
		if isKnown = next.sequence <= uint64(len(ackedBy)); isKnown {
			cancelledBy = ackedBy[next.sequence-1]
		}
	}
	if isKnown && cancelledBy.Before(due) {
		l.find(firedCancelled, reactor, fmt.Sprintf("the timer of event %d fell due %v after event %d", set.sequence, due.Sub(cancelledBy), next.sequence))
	}
}

func (l *timerLedger) find(kind violation, reactor int, detail string) {
	l.findings = append(l.findings, finding{kind, timerReactors[reactor].name, detail})
}

func (l *timerLedger) recordStored(events []*event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, ev := range events {
		l.storedBy[ev.sequence] = time.Now()
	}
}

// watchAcks records the ack floor of the reactor without order, until the run ends.
func (r *run) watchAcks() {
	const wide = 1
	for ; r.ctx.Err() == nil; sleep(r.ctx, 20*pollInterval) {
		ctx, cancel := context.WithTimeout(r.ctx, time.Second)
		durable, err := r.js.Consumer(ctx, "ES_"+storeName, timerReactors[wide].name)
		cancel()
		r.timers.mu.Lock()
		for e := &r.timers.byReactor[wide]; err == nil && uint64(len(e.ackedBy)) < durable.CachedInfo().AckFloor.Stream; {
			e.ackedBy = append(e.ackedBy, time.Now())
		}
		r.timers.mu.Unlock()
	}
}

// awaitTimers waits until no timer is left, and each reactor has had a tick since then. That
// tick has come behind any timer that the counts have missed.
func (r *run) awaitTimers() error {
	emptyAt := make([]time.Time, len(timerReactors))
	return r.await("the timers, and a tick after them", func() error {
		sleep(r.ctx, 10*pollInterval)
		var pending error
		for i, reactor := range timerReactors {
			err := r.request(func(ctx context.Context) error {
				handle, err := r.store.GetReactor(ctx, reactor.name)
				if err != nil {
					return err
				}
				timers, err := handle.Timers(ctx)
				if err == nil && timers.Waiting == 0 && emptyAt[i].IsZero() {
					emptyAt[i] = time.Now()
				}
				r.timers.mu.Lock()
				defer r.timers.mu.Unlock()
				if lastTick := r.timers.byReactor[i].lastTick; err == nil && (timers.Waiting+timers.Due > 0 || !lastTick.After(emptyAt[i])) {
					err = fmt.Errorf("%s: %+v, and its last tick was that of %v", reactor.name, *timers, lastTick)
				}
				return err
			})
			pending = errors.Join(pending, err)
		}
		return pending
	})
}

// timerCounts is the result of one reactor with timers.
type timerCounts struct{ set, fired, cancelled, duplicates int }

func (l *timerLedger) audit() (counts []timerCounts, _ []finding) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for reactor, e := range l.byReactor {
		var c timerCounts
		for _, ev := range l.events {
			if ev.timer == nil || ev.timer.action != "set" {
				continue
			}
			runs := e.fired[ev.sequence]
			c.set, c.fired, c.duplicates = c.set+1, c.fired+oneIf(runs > 0), c.duplicates+max(runs-1, 0)
			if c.cancelled += oneIf(runs == 0 && ev.timer.next != nil); runs == 0 && ev.timer.next == nil {
				l.find(lostTimer, reactor, fmt.Sprint("the timer of event ", ev.sequence))
			}
		}
		counts = append(counts, c)
	}
	return counts, l.findings
}
