package harness

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/events"
	"github.com/rita-host/rita-host/internal/inmem"
	"github.com/rita-host/rita-host/internal/limit"
)

// rerun is the status of an event of a batch that would run again and spend no attempt.
const rerun = "rerun"

// readBatch reads a case that lists its events under "batch".
func (c *Case) readBatch(members []events.Member) error {
	known := c.callFields()
	known["batch"] = listOf(&c.batch, func(entry **Case, object json.RawMessage) error {
		*entry = &Case{line: c.line}
		return (*entry).readBatchEntry(object)
	})
	if err := known.readAll(members); err != nil {
		return err
	}
	if len(c.batch) == 0 || len(c.batch) > limit.BatchEvents {
		return fmt.Errorf("batch: has %d events; list 1 to %d", len(c.batch), limit.BatchEvents)
	}
	c.name = cmp.Or(c.name, fmt.Sprint("a batch of ", len(c.batch)))
	return nil
}

func (c *Case) readBatchEntry(object json.RawMessage) error {
	members, err := events.Members(object)
	if err != nil {
		return err
	}
	misplaced := func(json.RawMessage) error { return errors.New(`applies to the whole batch; move it beside "batch"`) }
	err = c.readEvent(members, fields{
		"name": textInto(&c.name), "wait": misplaced, "clock": misplaced, "state": misplaced, "http": misplaced, "calls": misplaced, "history": misplaced,
		"expect": fields{
			"status": choiceInto(&c.expect.status, abi.Ack.String(), abi.Nak.String(), abi.Term.String(), rerun),
			"reason": textInto(&c.expect.reason),
			"delay":  optional(&c.expect.delay, durationInto),
			"fault":  misplaced, "emits": misplaced, "requests": misplaced, "logs": misplaced, "state": misplaced,
			"timers": misplaced, "fired": misplaced, "publishes": misplaced, "calls": misplaced,
		}.read,
	})
	if err == nil && c.isSkipped() {
		return fmt.Errorf("it is %s, so it reaches no handler; remove it from the batch", c.deadLetter.cause)
	}
	return err
}

// entries returns the cases that hold the events of c: those of its batch, itself, or none.
func (c *Case) entries() []*Case {
	if c.event == nil {
		return c.batch
	}
	return []*Case{c}
}

// checkBatch checks each event's outcome. By default an event is expected to end as the
// call is, which for a failure includes running again.
func (c *Case) checkBatch(d *differences, outcomes []inmem.Outcome) (results []EventResult) {
	for i, outcome := range outcomes {
		failure := failureOf(outcome.Err)
		got := EventResult{abi.StatusOf(outcome.Err).String(), failure.Reason}
		if outcome.Rerun {
			got.Status = rerun
		}
		path, expect := fmt.Sprintf("batch[%d].", i), &c.batch[i].expect
		want := cmp.Or(expect.status, c.expect.wantedStatus())
		if implied := outcome.Rerun && expect.status == "" && want != abi.Ack.String(); got.Status != want && !implied {
			shown := got.Status
			if got.Reason != "" {
				shown += " (" + d.show(got.Reason) + ")"
			}
			d.add(path+"status", shown, want)
		}
		expect.checkExplanation(d, path, failure)
		results = append(results, got)
	}
	return results
}
