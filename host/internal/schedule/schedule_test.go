package schedule

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func mustParse(t *testing.T, expression, zoneName string) Schedule {
	t.Helper()
	zone, err := Zone(zoneName)
	if err != nil {
		t.Fatal(err)
	}
	s, err := Parse(expression, zone)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestTicks(t *testing.T) {
	for _, c := range []struct {
		name, expression, zone, after string
		want                          []string
	}{
		{"UTC by default", " 0  2 * * *\t", "", "2026-01-01T02:00:00Z", []string{"2026-01-02T02:00:00Z", "2026-01-03T02:00:00Z"}},
		{"a skipped time ticks at the jump", "30 2 * * *", "Europe/Berlin", "2026-03-28T00:00:00Z",
			[]string{"2026-03-28T02:30:00+01:00", "2026-03-29T03:00:00+02:00", "2026-03-30T02:30:00+02:00"}},
		{"several skipped times tick once", "0,30 2,3 * * *", "America/New_York", "2026-03-08T00:00:00Z",
			[]string{"2026-03-08T03:00:00-04:00", "2026-03-08T03:30:00-04:00", "2026-03-09T02:00:00-04:00"}},
		{"a repeated time ticks once", "30 2 * * *", "Europe/Berlin", "2026-10-24T12:00:00Z",
			[]string{"2026-10-25T02:30:00+02:00", "2026-10-26T02:30:00+01:00"}},
		{"also from within the repeated hour", "30 2 * * *", "Europe/Berlin", "2026-10-25T02:10:00+01:00", []string{"2026-10-26T02:30:00+01:00"}},
		{"every hour follows elapsed time", "30 * * * *", "Europe/Berlin", "2026-10-25T02:00:00+02:00",
			[]string{"2026-10-25T02:30:00+02:00", "2026-10-25T02:30:00+01:00", "2026-10-25T03:30:00+01:00"}},
		{"a skipped midnight", "@daily", "America/Santiago", "2026-09-05T12:00:00Z", []string{"2026-09-06T01:00:00-03:00", "2026-09-07T00:00:00-03:00"}},
		{"a day or a weekday", "0 0 13 * FRI", "Asia/Kolkata", "2026-01-08T00:00:00Z", []string{"2026-01-09T00:00:00+05:30", "2026-01-13T00:00:00+05:30"}},
		{"a leap day", "0 0 29 2 *", "", "2026-01-01T00:00:00Z", []string{"2028-02-29T00:00:00Z"}},
		{"an interval is the same on every host", "@every 5m", "", "2026-01-01T00:03:07Z", []string{"2026-01-01T00:05:00Z", "2026-01-01T00:10:00Z"}},
	} {
		s := mustParse(t, c.expression, c.zone)
		at, _ := time.Parse(time.RFC3339, c.after)
		for _, text := range c.want {
			want, _ := time.Parse(time.RFC3339, text)
			if at = s.Next(at); !at.Equal(want) {
				t.Errorf("%s: got %v, want %v", c.name, at, want.UTC())
			}
		}
	}
}

// Hosts that start at different times must agree on the ticks, or one tick would get two keys.
func TestTicksDoNotDependOnTheStart(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, zone := range []string{"Europe/Berlin", "Australia/Lord_Howe", "America/Santiago"} {
		for _, expression := range []string{"15 2 * * *", "0 0 * * *", "20 * * * *", "0 */2 * * SUN"} {
			s, start := mustParse(t, expression, zone), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
			var ticks []time.Time
			for at := start; at.Year() == 2026; ticks = append(ticks, at) {
				at = s.Next(at)
			}
			if expression == "15 2 * * *" && len(ticks) != 366 {
				t.Errorf("%s: %d daily ticks up to the first of the next year", zone, len(ticks))
			}
			for range 2000 {
				from := start.Add(time.Duration(random.Int64N(int64(364 * 24 * time.Hour))))
				if i, _ := slices.BinarySearchFunc(ticks, from, time.Time.Compare); !s.Next(from).Equal(ticks[i]) {
					t.Fatalf("%s in %s after %v: got %v, want %v", expression, zone, from, s.Next(from), ticks[i])
				}
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for expression, want := range map[string]string{
		"0 2 * *": "5 fields", "0 0 2 * * *": "5 fields", "0 24 * * *": "above maximum", "0 0 * * 7": "0 is Sunday", "0 0 30 2 *": "no date",
		"@every 100ms": "whole seconds", "@every day": "duration", "TZ=UTC": "its own", "CRON_TZ=UTC 0 2 * * *": "its own", " ": "empty", "*/0 * * * *": "positive",
	} {
		if _, err := Parse(expression, time.UTC); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", expression, err, want)
		}
	}
	for _, name := range []string{"Local", "Berlin", "../etc"} {
		if _, err := Zone(name); err == nil {
			t.Errorf("the zone %q is accepted", name)
		}
	}
}
