package sdk

import (
	"context"

	"github.com/rita-host/rita-host/abi"
)

// Emit queues a follow-up event, which the reactor's allow_emit must match. It
// takes Entity, Type, Codec, Data and Meta from ev, and the host fills in the rest.
// An empty Codec becomes "json" if Data is JSON or empty, and otherwise "binary".
//
// The event is published only if the handler returns nil, before the Ack. Its ID is
// derived from the event being handled, so that a redelivery within the stream's
// duplicate window does not publish it twice.
//
// In a handler of batches it fails: use [Batch.Emit].
func Emit(ctx context.Context, ev *Event) error { return emit(ctx, 0, ev) }

func emit(ctx context.Context, cause int64, ev *Event) error {
	own := followUp(cause, ev)
	_, err := call(ctx, importEmit, own.AppendFrame(nil))
	return err
}

// followUp returns the fields of ev that a handler may set.
func followUp(cause int64, ev *Event) abi.FollowUp {
	return abi.FollowUp{Cause: cause, Event: Event{Entity: ev.Entity, Type: ev.Type, Codec: ev.Codec, Data: ev.Data, Meta: ev.Meta}}
}
