//go:build unix

package faultrun

import (
	"cmp"
	"flag"
	"maps"
	"slices"
	"testing"
)

var (
	seedFlag   = flag.Uint64("seed", 1, "seed of the events' scripts and of the faults")
	eventsFlag = flag.Int("events", 0, "events in the fault run, if not those of a short one")
	faultsFlag = flag.Int("faults", 0, "faults in the fault run, if not those of a short one")
	hostsFlag  = flag.Int("hosts", 2, "hosts in the fault run")
)

func TestFaultRun(t *testing.T) {
	expectNoViolation(t, settings{events: 3000, faults: len(singleServerFaults)})
}

func TestClusterFaultRun(t *testing.T) {
	expectNoViolation(t, settings{events: 1000, faults: shortClusterRun, clustered: true})
}

// expectNoViolation runs with these settings, unless flags override them.
func expectNoViolation(t *testing.T, s settings) {
	s.seed, s.hosts = *seedFlag, *hostsFlag
	s.events, s.faults = cmp.Or(*eventsFlag, s.events), cmp.Or(*faultsFlag, s.faults)
	if s.hosts < 1 || s.faults < 0 || s.events < max(s.faults, 1) {
		t.Fatal("the run needs a host, and an event for each fault")
	}
	t.Parallel()
	result := execute(t, s)
	t.Log(result)
	for i, r := range reactors {
		if c := result.counts[i]; r.batch > 0 && s.events >= blockSize && (c.splits == 0 || r.order != "" && c.discards == 0) {
			t.Errorf("%s: with %d splits and %d discards, the run has not tested its batches", r.name, c.splits, c.discards)
		}
	}
	for i, c := range result.timers {
		if s.events >= blockSize && (c.fired == 0 || c.cancelled == 0) {
			t.Errorf("%s: with %+v, the run has not tested its timers", timerReactors[i].name, c)
		}
	}
	const mostShown = 30
	for _, f := range result.findings[:min(len(result.findings), mostShown)] {
		t.Errorf("%s: %s: %s", f.reactor, f.violation, f.detail)
	}
}

func TestRunFailsWithoutDeadLettersAndTimers(t *testing.T) {
	t.Parallel()
	result := execute(t, settings{seed: *seedFlag, events: blockSize, hosts: 1, withoutDeadLetters: true, ignoredChange: "set"})
	expectViolation(t, result, lostTimer, "timers-batch-entity", "timers-serial", "timers-wide")
	expectViolation(t, result, lost, "batch", "batch-entity", "entity", "serial", "stream", "wide")
}

func TestRunFailsWithoutOrderAndCancels(t *testing.T) {
	t.Parallel()
	result := execute(t, settings{seed: *seedFlag, events: blockSize, hosts: 1, withoutOrder: true, ignoredChange: "cancel"})
	expectViolation(t, result, firedCancelled, "timers-batch-entity", "timers-serial", "timers-wide")
	expectViolation(t, result, outOfOrder, "batch-entity", "entity", "stream")
	expectViolation(t, result, lost)
}

// expectViolation checks that exactly these reactors, in sorted order, have findings of a kind.
func expectViolation(t *testing.T, result *result, kind violation, want ...string) {
	t.Helper()
	found := map[string]int{}
	for _, f := range result.findings {
		if f.violation == kind {
			found[f.reactor]++
		}
	}
	t.Logf("%s: %v", kind, found)
	if got := slices.Sorted(maps.Keys(found)); !slices.Equal(got, want) {
		t.Errorf("%q was found in %v, want %v\n%v", kind, got, want, result)
	}
}
