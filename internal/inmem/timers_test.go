package inmem

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/rita"
)

var noon = time.Date(2020, 1, 31, 12, 0, 0, 0, time.UTC)

// setTimer sets a timer for a time after its cause's. Its ID is its key.
func setTimer(t *testing.T, timers *Timers, cause *abi.Event, key string, after time.Duration) {
	t.Helper()
	timers.BeginDelivery()
	if err := timers.ChangeTimers(t.Context(), abi.TimerChange{Cause: cause, Key: key, Event: &abi.Event{ID: key, Timer: true, Time: cause.Time.Add(after)}}); err != nil {
		t.Fatal(err)
	}
}

func TestRealWaitIsWhatTheHandlerAdded(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 10_000 {
		began, took := noon.Add(time.Duration(random.Int64N(int64(time.Hour)))), random.Int64N(int64(5*time.Second))+1
		resolution := []time.Duration{time.Nanosecond, time.Microsecond, time.Millisecond, time.Second}[random.IntN(4)]
		read, want := began.Add(time.Duration(random.Int64N(took))).Truncate(resolution), time.Duration(random.IntN(100_000))*time.Minute
		if got := realWait(read.Add(want), began, began.Add(time.Duration(took))); got != want {
			t.Fatalf("began %v, read %v, took %v: got %v, want %v", began, read, time.Duration(took), got, want)
		}
	}
}

func TestAnEarlierEventDoesNotReplaceATimer(t *testing.T) {
	timers := NewTimers(NewHistory(rita.Layout{}))
	setTimer(t, timers, &abi.Event{Sequence: 2, Time: noon}, "k", time.Hour)
	setTimer(t, timers, &abi.Event{Sequence: 1, Time: noon}, "k", time.Minute)
	var times []time.Time
	err := timers.Advance(t.Context(), time.Hour, func(time.Duration) {}, func(_ string, ev *abi.Event) { times = append(times, ev.Time) })
	if err != nil || len(times) != 1 || !times[0].Equal(noon.Add(time.Hour)) {
		t.Errorf("fired at %v, with %v", times, err)
	}
}

func TestATimerThatSetsItselfWithNoWaitIsStopped(t *testing.T) {
	timers, count := NewTimers(NewHistory(rita.Layout{})), 0
	setTimer(t, timers, &abi.Event{Time: noon}, "k", 0)
	err := timers.Advance(t.Context(), time.Second, func(time.Duration) {}, func(key string, ev *abi.Event) {
		count++
		setTimer(t, timers, ev, key, 0)
	})
	if count != MaxFired || err == nil || !strings.Contains(err.Error(), "sets itself") {
		t.Errorf("%d fired, with %v", count, err)
	}
}

func TestATimersHistoryEndsWhenItFellDue(t *testing.T) {
	history := NewHistory(rita.Layout{Store: "test"})
	timers := NewTimers(history)
	// The subject names another store, as in an event that was copied from production.
	cause := &abi.Event{ID: "before", Sequence: 1, Subject: "$ES.orders.cart.1.t", Time: noon}
	history.Add(cause)
	setTimer(t, timers, cause, "overdue", -time.Hour)
	setTimer(t, timers, cause, "waiting", time.Hour)
	history.Add(&abi.Event{ID: "meanwhile", Sequence: 2, Subject: cause.Subject})
	var got []string
	err := timers.Advance(t.Context(), time.Hour, func(time.Duration) {}, func(key string, ev *abi.Event) {
		for past, err := range history.History(t.Context(), ev, "cart.1", []string{"cart"}, 0) {
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, key+":"+past.ID)
		}
	})
	if want := "[overdue:before waiting:before waiting:meanwhile]"; err != nil || fmt.Sprint(got) != want {
		t.Errorf("got %v and %v, want %s", got, err, want)
	}
}
