//go:build unix

package faultrun

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rita-host/rita-host/cmd/rita-host/e2e/internal/testbuild"
	"github.com/rita-host/rita-host/host"
)

// driver takes a run through its plan.
type driver struct {
	*run
	t            *testing.T
	result       result
	appended     int
	endingFaults sync.WaitGroup
	activeFaults atomic.Int32
}

// execute fails the test if the run cannot complete. The seed fixes the
// events and the faults, but not the timing.
func execute(t *testing.T, s settings) *result {
	testbuild.Require(t)
	random := rand.New(rand.NewPCG(s.seed, 0))
	events := planEvents(random, s.events)
	planTimers(rand.New(rand.NewPCG(s.seed, 1)), events)
	d := &driver{run: newRun(t, s, events), t: t, result: result{settings: s, injected: map[string]int{}}}
	err := d.drive(events, planSteps(random, events, s.kinds(), s.faults))
	if d.ctx.Err() != nil {
		err = context.Cause(d.ctx)
	}
	d.abort(err)
	d.endingFaults.Wait()
	if err != nil {
		t.Fatalf("seed %d: %v", s.seed, err)
	}
	return &d.result
}

func (d *driver) drive(events []*event, steps []step) error {
	if err := d.start(); err != nil {
		return err
	}
	d.background.Go(d.watchAcks)
	began := time.Now()
	for _, s := range steps {
		if err := d.runStep(s); err != nil {
			return err
		}
	}
	if err := d.append(events[d.appended:]); err != nil {
		return err
	}
	d.endingFaults.Wait()
	if err := d.awaitIdle(); err != nil {
		return err
	}
	d.result.took, d.result.outages, d.result.splits = time.Since(began), d.outages, d.splits
	if err := d.awaitTimers(); err != nil {
		return err
	}
	return d.audit()
}

func (d *driver) audit() error {
	for _, h := range d.runners {
		findings, err := h.auditLog()
		if err != nil {
			return err
		}
		d.result.findings = append(d.result.findings, findings...)
	}
	if d.clustered {
		findings, err := d.auditReplicas()
		if err != nil {
			return err
		}
		d.result.findings = append(d.result.findings, findings...)
	}
	for i := range reactors {
		letters, err := d.deadLettersAfter(i, 0)
		if err != nil {
			return err
		}
		d.result.counts = append(d.result.counts, d.ledger.audit(i, letters))
	}
	counts, findings := d.timers.audit()
	d.result.timers, d.result.findings = counts, append(d.result.findings, findings...)
	d.ledger.mu.Lock()
	defer d.ledger.mu.Unlock()
	d.result.findings = append(d.result.findings, d.ledger.findings...)
	return nil
}

func (d *driver) runStep(s step) error {
	if !s.overlaps {
		if err := d.awaitRecovery(); err != nil {
			return err
		}
	}
	targetHost, target, err := d.claim(s)
	if err != nil {
		return err
	}
	if err := d.redriveSome(s.reactor); err != nil {
		return err
	}
	before, _ := d.ledger.progress()
	if err := d.append(s.events); err != nil {
		return err
	}
	appended := time.Now()
	err = d.await("events to flow", func() error {
		if calls, _ := d.ledger.progress(); calls < before+s.calls && (!s.overlaps || time.Since(appended) < s.maxDelay) {
			return errors.New("too few calls so far")
		}
		return nil
	})
	if err == nil {
		d.inject(s, targetHost, target)
	}
	return err
}

func (d *driver) inject(s step, targetHost *hostRunner, target lock) {
	d.faultInjected.Store(true)
	end := s.fault.inject(d.run, targetHost, s)
	_, finished := d.ledger.progress()
	unfinished := d.appended*len(reactors) - finished
	d.result.injected[s.fault.name]++
	d.result.duringEvents += oneIf(unfinished > 0)
	d.result.overlapping += oneIf(d.activeFaults.Add(1) > 1)
	d.t.Logf("%s %s, targeting host %d, with %d deliveries unfinished",
		time.Now().Format("15:04:05.000"), s.fault.name, slices.Index(d.runners, targetHost), unfinished)
	d.endingFaults.Go(func() {
		defer target.Unlock()
		defer d.activeFaults.Add(-1)
		if err := end(); err != nil {
			err = fmt.Errorf("after %s: %w", s.fault.name, err)
			d.t.Log(err) // Another wait may have timed out first, because of this one.
			d.abort(err)
		}
	})
}

// awaitRecovery waits until every reactor has been given every event.
func (d *driver) awaitRecovery() error {
	return d.await("the reactors to catch up", func() error {
		sleep(d.ctx, 10*pollInterval) // A poll costs the server more than an event.
		return d.request(func(ctx context.Context) error {
			infos, err := d.store.ListReactors(ctx)
			for _, info := range infos {
				if info.Pending > 0 {
					return fmt.Errorf("%+v", info)
				}
			}
			return err
		})
	})
}

func (d *driver) append(events []*event) error {
	batch := make([]*host.Event, len(events))
	for i, ev := range events {
		batch[i] = &host.Event{ID: ev.id(), Entity: ev.entity, Type: ev.eventType(), Data: ev.data()}
	}
	err := d.await("the append", func() error {
		return d.request(func(ctx context.Context) error {
			_, err := d.store.Append(ctx, batch...)
			return err
		})
	})
	if err != nil {
		return err
	}
	for i, ev := range events {
		if batch[i].Sequence != ev.sequence {
			return fmt.Errorf("event %d was stored at sequence %d", ev.sequence, batch[i].Sequence)
		}
	}
	d.timers.recordStored(events)
	d.appended += len(events)
	return nil
}
