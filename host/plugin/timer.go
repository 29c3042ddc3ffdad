package plugin

import (
	"bytes"
	"cmp"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/rita"
)

func (c *call) setTimer(request []byte) ([]byte, *abi.ImportError) {
	return nil, c.changeTimer(abi.ImportTimerSet, request)
}

func (c *call) cancelTimer(request []byte) ([]byte, *abi.ImportError) {
	return nil, c.changeTimer(abi.ImportTimerCancel, request)
}

func (c *call) changeTimer(name abi.Import, request []byte) *abi.ImportError {
	var req abi.TimerRequest
	if err := parseRequest(request, req.ParseFrame); err != nil {
		return err
	}
	return c.enqueue(name, req.Cause, len(request), func(box *outbox, cause *abi.Event) *abi.ImportError {
		change := abi.TimerChange{Cause: cause, Key: req.Key}
		if name == abi.ImportTimerSet {
			change.Event = timerEvent(cause, &req)
		}
		if err := rita.CheckTimer(change, time.Now()); err != nil {
			return importError(err)
		}
		if c.timers == nil {
			return c.refuse("timers", "true", "timers are not granted; set timers = true")
		}
		if err := box.reserve("change", "timers", len(box.timers), len(request)); err != nil {
			return err
		}
		box.timers = append(box.timers, change)
		return nil
	})
}

// timerEvent builds the event that a timer delivers. It has no cause-depth, because a chain
// through timers, such as a monthly renewal, is meant to go on.
func timerEvent(cause *abi.Event, req *abi.TimerRequest) *abi.Event {
	meta := causeMeta(cause, req.Meta)
	delete(meta, metaCauseDepth)
	meta[rita.MetaTimerKey] = req.Key
	return &abi.Event{
		ID: deriveID("timer", cause, req.Key), Tenant: cause.Tenant, Time: req.Time, Meta: meta, Timer: true,
		Entity: cmp.Or(req.Entity, cause.Entity), Type: req.Type, Codec: cmp.Or(req.Codec, rita.DefaultCodec(req.Data)), Data: bytes.Clone(req.Data),
	}
}
