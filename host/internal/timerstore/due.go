package timerstore

import (
	"context"
	"time"

	"github.com/rita-host/rita-host/internal/jsutil"
	"github.com/rita-host/rita-host/internal/rita"
)

// Due is a delivered timer, with its key's record as [Store.Check] found it.
type Due struct {
	// Counts is false if the timer was cancelled or replaced, or has finished.
	Counts bool
	// Checked is when the read of the record began.
	Checked time.Time

	name     string
	record   record
	revision uint64
}

// Check reads whether a delivered timer, whose event has this ID, must still run.
func (s *Store) Check(ctx context.Context, msg rita.Message, id string) (due *Due, err error) {
	due = &Due{name: s.scheduleOf(msg.Header), Checked: time.Now()}
	due.record, due.revision, err = s.read(ctx, keyOf(due.name))
	// A timer that has changed its own key has not finished, or it would not be delivered.
	due.Counts = due.record.Timer != "" && due.record.Timer == due.name || due.record.By != "" && due.record.By == id
	return due, err
}

// Finish ends a timer that has run for the last time, unless its key has changed since the
// check. After a tick it sets the next one.
func (s *Store) Finish(ctx context.Context, due *Due) (err error) {
	switch key := keyOf(due.name); {
	case due.record.Timer == "" || due.record.Timer != due.name:
	case key == kindTick:
		return s.finishTick(ctx, due.name)
	default:
		_, err = s.write(ctx, key, record{Cause: due.record.Cause, Durable: due.record.Durable}, due.revision)
	}
	if jsutil.IsConflict(err) {
		return nil
	}
	return err
}
