package host_test

import (
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/host"
)

func TestEachTickRunsOnceInTheFleet(t *testing.T) {
	eachOrder(t, false, func(r *rig, cfg host.ReactorConfig) {
		cfg.Timers, cfg.Schedule = false, "@every 1s"
		r.fill(3)
		reactor, other := r.create(cfg), r.anotherProcess()
		here, there := r.record(reactor, nil), other.record(other.get("cart"), nil)
		r.eventually("three ticks", func() bool { return len(fired(here, there)) >= 3 })
		r.unbind(reactor)
		before := len(fired(there))
		r.eventually("the other host to go on", func() bool { return len(fired(there)) > before })

		calls, keys := slices.Concat(here.calls(), there.calls()), map[string]bool{}
		for _, c := range calls {
			if !c.Timer || c.Type != "tick" || c.Entity != "schedule" || c.Time.Nanosecond() != 0 || c.at.Before(c.Time) || keys[c.IdempotencyKey] {
				r.Errorf("got %+v", c)
			}
			keys[c.IdempotencyKey] = true
		}
	})
}

func TestMissedTicksBecomeOne(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r := newRig(t)
	reactor := r.create(host.ReactorConfig{Name: "report", Schedule: "@every 1s", Filters: []string{">"}})
	r.fill(1)
	r.awaitCalls(r.record(reactor, nil), 2)
	r.unbind(reactor)
	missed := r.timers(reactor).NextTick
	r.eventually("three ticks are missed", func() bool { return time.Since(missed) > 2*time.Second })
	resumed := time.Now()
	calls := r.awaitCalls(r.record(reactor, nil), 2)
	if !calls[0].Time.Equal(missed) || calls[1].Time.Before(resumed) {
		t.Errorf("missed from %v to %v, and got the ticks of %v and %v", missed, resumed, calls[0].Time, calls[1].Time)
	}
}

func TestTickThatIsDueOutlastsAChangeOfTheSchedule(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r := newRig(t)
	reactor := r.create(host.ReactorConfig{Name: "report", Schedule: "@every 1s"})
	r.awaitCalls(r.record(reactor, nil), 1)
	r.unbind(reactor)
	r.awaitTimers(reactor, 0, 1)
	_, err := r.store.UpdateReactor(t.Context(), host.ReactorConfig{Name: "report", Schedule: "@yearly"})
	r.must(err)
	r.awaitCalls(r.record(reactor, nil), 1)
	r.eventually("the next tick is at New Year", func() bool { return r.timers(reactor).NextTick.Format("01-02 15:04:05") == "01-01 00:00:00" })
}

func TestScheduleIsChangedRepairedAndRemoved(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r := newRig(t)
	cfg := host.ReactorConfig{Name: "report", Schedule: "0 2 1 1 *", TimeZone: "Asia/Tokyo", Filters: []string{"order"}}
	reactor := r.create(cfg)
	rec := r.record(reactor, nil)
	r.eventually("a tick at 2:00 in Tokyo", func() bool { return r.timers(reactor).NextTick.Format("01-02 15:04") == "12-31 17:00" })
	r.unbind(reactor)

	// As if a host had died between the two writes of a tick.
	stream := r.timerStream()
	schedules := stream.CachedInfo().Config.Subjects[0]
	schedules = schedules[:len(schedules)-1] + "tick.*"
	r.must(stream.Purge(t.Context(), jetstream.WithPurgeSubject(schedules)))
	r.bind(reactor, rec.handle)
	r.eventually("the schedule is back", func() bool {
		_, err := stream.GetLastMsgForSubject(t.Context(), schedules)
		return err == nil
	})

	cfg.Schedule = "@every 1s"
	_, err := r.store.UpdateReactor(t.Context(), cfg)
	r.must(err)
	r.awaitCalls(rec, 1)
	r.unbind(reactor)
	_, err = r.store.UpdateReactor(t.Context(), host.ReactorConfig{Name: "report"})
	r.must(err)
	_, err = r.store.UpdateReactor(t.Context(), cfg)
	if r.must(err); !r.timers(reactor).NextTick.IsZero() {
		t.Errorf("a tick has outlasted its schedule: %+v", r.timers(reactor))
	}
}

func TestScheduleNeverChangesTheEventsInSilence(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.create(host.ReactorConfig{Name: "mail"})
	_, err := r.store.UpdateReactor(t.Context(), host.ReactorConfig{Name: "mail", Schedule: "@daily"})
	wantText(t, err, "no more events", `">"`)
	r.create(host.ReactorConfig{Name: "report", Schedule: "@daily"})
	r.create(host.ReactorConfig{Name: "report", Schedule: "@daily"})
	_, err = r.store.UpdateReactor(t.Context(), host.ReactorConfig{Name: "report"})
	wantText(t, err, "every event", "pause")
	_, err = r.store.CreateReactor(t.Context(), host.ReactorConfig{Name: "bad", Schedule: "2am", TimeZone: "Berlin"})
	wantText(t, err, "Schedule", `"0 2 * * *"`, "TimeZone", "Europe/Berlin")
}
