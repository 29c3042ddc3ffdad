package main

import (
	"strings"
	"testing"
	"time"

	"github.com/rita-host/rita-host/sdk"
	"github.com/rita-host/rita-host/sdk/sdktest"
)

const day = 24 * time.Hour

func TestADailyTimerFiresOnceADayOnEveryClock(t *testing.T) {
	sdktest.Run(t, sdktest.Config{Timers: true}, func(t *testing.T, p *sdktest.Plugin) {
		past, future := time.Date(2020, 1, 31, 12, 0, 0, 0, time.UTC), time.Now().AddDate(1, 0, 0)
		for clock, times := range map[string][]time.Time{
			"event": {{}, past, future}, "now": {{}, past, future}, "now in seconds": {{}},
			"now, then event": {{}, past}, "event, then now": {{}, past},
		} {
			for _, at := range times {
				set := p.Deliver(sdk.Event{Type: "daily", Data: []byte(clock), Time: at}).Timers
				early, due, later := p.Advance(day-time.Second), p.Advance(time.Second), p.Advance(3*day)
				if len(set) != 1 || set[0].After != day || len(early) != 0 || len(due) != 1 || len(later) != 3 {
					t.Errorf("%s, at %v: set %+v, then %d, %d and %d fired; want 0, 1 and 3", clock, at, set, len(early), len(due), len(later))
				}
			}
		}
	})
}

func TestAFiredTimerIsAsInProduction(t *testing.T) {
	sdktest.Run(t, sdktest.Config{Timers: true, KV: true}, func(t *testing.T, p *sdktest.Plugin) {
		at := time.Date(2020, 1, 31, 12, 0, 0, 0, time.UTC)
		p.Deliver(sdk.Event{Type: "expiring", Tenant: "acme", Time: at})
		fired := p.Advance(day)
		if len(fired) != 2 {
			t.Fatalf("got %+v, want two timers", fired)
		}
		wantEqual(t, []string{fired[0].Key, fired[0].Logs[0].Message, fired[1].Key, fired[1].Logs[0].Message}, []string{"first", "expired false", "second", "expired true"})
		ev := fired[0].Event
		wantEqual(t, ev.Meta, map[string]string{"timer-key": "first", "cause-id": "event-1", "cause-subject": "$ES.test.acme.test.1.expiring"})
		if !ev.Timer || ev.Sequence != 0 || ev.Attempt != 1 || ev.Tenant != "acme" || !ev.Time.Equal(at.Add(time.Hour)) ||
			!strings.HasPrefix(ev.Subject, "$RITA_HOST.") || len(ev.IdempotencyKey) != 32 || ev.IdempotencyKey == fired[1].Event.IdempotencyKey {
			t.Errorf("got %+v", ev)
		}
	})
}

func TestTimersNeedTheirGrant(t *testing.T) {
	sdktest.Run(t, sdktest.Config{}, func(t *testing.T, p *sdktest.Plugin) {
		wantEqual(t, p.Deliver(event("daily", "now")).Reason, "timers are not granted; set timers = true")
	})
}
