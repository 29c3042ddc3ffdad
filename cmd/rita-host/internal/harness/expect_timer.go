package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
	"github.com/rita-host/rita-host/internal/inmem"
)

// wantedDue is what "timers" and "fired" can both say about a timer.
type wantedDue struct {
	key   *string
	at    *time.Time
	event wantedEmit
}

func (w *wantedDue) fields() fields {
	known := w.event.fields()
	known["key"], known["time"] = optional(&w.key, textInto), optional(&w.at, timeInto)
	return known
}

func (w wantedDue) check(d *differences, path, key string, got abi.Event) {
	d.text(path+".key", key, w.key)
	if w.at != nil && !got.Time.Equal(*w.at) {
		d.add(path+".time", formatTime(got.Time), formatTime(*w.at))
	}
	w.event.check(d, path, got)
}

func timeInto(target *time.Time) reader {
	return func(value json.RawMessage) (err error) {
		var s string
		if err = textInto(&s)(value); err == nil {
			*target, err = text.ParseTime(s)
		}
		if err != nil {
			return errors.New(`must be RFC 3339 with the zone, in quotes, such as "2025-01-31T09:30:00Z"`)
		}
		return nil
	}
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// wantedTimer is a timer that is set or cancelled.
type wantedTimer struct {
	wantedDue
	cancelled bool
	after     *time.Duration
}

func (w *wantedTimer) read(object json.RawMessage) error {
	known := w.fields()
	known["cancelled"], known["after"] = flagInto(&w.cancelled), optional(&w.after, durationInto)
	if err := known.read(object); err != nil || !w.cancelled {
		return err
	}
	for key := range known {
		if key != "key" && key != "tenant" && key != "cancelled" {
			known[key] = func(json.RawMessage) error {
				return errors.New("a cancelled timer has only a key and a tenant; remove it")
			}
		}
	}
	return known.read(object)
}

func (w wantedTimer) check(d *differences, path string, got inmem.TimerChange) {
	if got.Cancelled != w.cancelled {
		d.add(path+".cancelled", fmt.Sprint(got.Cancelled), fmt.Sprint(w.cancelled))
		return
	}
	got.Event.Tenant = got.Tenant
	w.wantedDue.check(d, path, got.Key, got.Event)
	if w.after != nil && got.After != *w.after {
		d.add(path+".after", got.After.String(), w.after.String())
	}
}

func verbOf(change inmem.TimerChange) string {
	if change.Cancelled {
		return "cancelled"
	}
	return "set"
}

// firing is the delivery of a timer that fell due.
type firing struct {
	key    string
	event  abi.Event
	result error
}

type wantedFiring struct {
	wantedDue
	outcome expectation
}

func (w *wantedFiring) read(object json.RawMessage) error {
	known := w.fields()
	maps.Copy(known, w.outcome.statusFields())
	return known.read(object)
}

func (w wantedFiring) check(d *differences, path string, got firing) {
	w.wantedDue.check(d, path, got.key, got.event)
	w.outcome.checkStatus(d, path+".", got.result)
}

// checkFired expects an Ack of every timer, unless the case lists them.
func (e *expectation) checkFired(d *differences, got []firing) {
	want := e.fired
	if want == nil {
		want = make([]wantedFiring, len(got))
	}
	checkList(d, "fired", got, want, func(f firing) string { return f.key })
}
