//go:build unix

package faultrun

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/rita-host/rita-host/host"
)

const (
	maxAttempts = 5
	ackWait     = time.Second
	// leaseTerm is the minimum, which applies because ackWait is so short.
	leaseTerm = 3 * time.Second
)

// reactor is one [[reactor]] of every host.
type reactor struct {
	name   string
	window int
	order  host.Order
	// batch is the most events in a call, or 0 for no batches.
	batch int
}

var reactors = []reactor{
	{"serial", 1, host.OrderNone, 0},
	{"wide", 64, host.OrderNone, 0},
	{"entity", 64, host.OrderEntity, 0},
	{"stream", 64, host.OrderStream, 0},
	{"batch", 64, host.OrderNone, 16},
	{"batch-entity", 64, host.OrderEntity, 16},
}

// before returns the event that must be complete when ev starts, or nil.
func (r reactor) before(ev *event) *event {
	switch {
	case r.order == host.OrderEntity:
		return ev.previousOfEntity
	case r.order == host.OrderStream, r.window == 1:
		return ev.previous
	}
	return nil
}

// verdict is what the ledger tells a guest to do.
type verdict string

const (
	ack  verdict = "ack"
	nak  verdict = "nak"
	term verdict = "term"
	trap verdict = "trap"
)

// script is the verdicts of an event's calls: those in first, followed by then for all others.
type script struct {
	first []verdict
	then  verdict
	takes time.Duration
	// padding makes the event too large for one message of a dead letter.
	padding int
}

const blockSize = 500

// newBlock returns the scripts of blockSize events, among which is every kind.
func newBlock() []script {
	block := slices.Concat(
		slices.Repeat([]script{{then: ack, takes: 5 * time.Millisecond}}, 10),
		slices.Repeat([]script{{first: []verdict{nak}, then: ack}}, 3),
		[]script{
			{first: []verdict{nak, trap}, then: ack},
			{then: term},
			{first: []verdict{nak}, then: term, padding: 80 << 10},
			{then: nak},
			{first: slices.Repeat([]verdict{nak}, maxAttempts-1), then: trap},
		})
	return append(block, slices.Repeat([]script{{then: ack}}, blockSize-len(block))...)
}

type event struct {
	script
	sequence                   uint64
	entity                     string
	previous, previousOfEntity *event
	// timer is nil unless the event changes one.
	timer *timerChange
}

func (e *event) eventType() string {
	if e.timer != nil {
		return timedType
	}
	return "changed"
}

func (e *event) id() string { return fmt.Sprint("event-", e.sequence) }

func (e *event) data() []byte {
	return fmt.Appendf(nil, `{"n":%d,"padding":%q}`, e.sequence, strings.Repeat("x", e.padding))
}

func planEvents(random *rand.Rand, n int) []*event {
	const entities = 200
	events, block := make([]*event, n), newBlock()
	latest := map[string]*event{}
	var previous *event
	for i := range events {
		if i%blockSize == 0 {
			shuffle(random, block)
		}
		ev := &event{script: block[i%blockSize], sequence: uint64(i + 1), entity: fmt.Sprint("order.", random.IntN(entities)), previous: previous}
		// An event that fails or is slow is followed by one of the same entity.
		if previous != nil && (previous.then != ack || previous.first != nil || previous.takes > 0 || random.IntN(3) == 0) {
			ev.entity = previous.entity
		}
		ev.previousOfEntity = latest[ev.entity]
		events[i], latest[ev.entity], previous = ev, ev, ev
	}
	return events
}

// step is a share of the events, and the fault that is injected while they run.
type step struct {
	fault  fault
	events []*event
	// overlaps means not to wait for the reactors to recover from earlier steps.
	overlaps bool
	// The fault is injected after this many calls or, if it overlaps, after maxDelay.
	calls    int
	maxDelay time.Duration
	// reactor is the reactor whose latest host gets the fault.
	reactor int
	// severity, from 0 to 1, sets the fault's length within its range.
	severity float64
}

// planSteps spreads the kinds of fault and the events evenly over n steps. A run too short
// for every kind has the first ones.
func planSteps(random *rand.Rand, events []*event, kinds []fault, n int) []step {
	steps := make([]step, n)
	kinds = slices.Clone(kinds[:min(n, len(kinds))])
	for i := range steps {
		if i%len(kinds) == 0 {
			shuffle(random, kinds)
		}
		share := events[i*len(events)/n : (i+1)*len(events)/n]
		steps[i] = step{
			fault: kinds[i%len(kinds)], events: share, overlaps: i > 0 && random.IntN(3) > 0,
			// Fewer than one reactor needs for the share.
			calls:    1 + random.IntN(max(len(share)*3/4, 1)),
			maxDelay: time.Duration(random.Int64N(int64(ackWait))),
			reactor:  random.IntN(len(reactors)), severity: random.Float64(),
		}
	}
	return steps
}

func (s step) between(least, most time.Duration) time.Duration {
	return least + time.Duration(s.severity*float64(most-least))
}

func shuffle[T any](random *rand.Rand, list []T) {
	random.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
}
