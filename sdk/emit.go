package sdk

import "context"

// Emit queues a follow-up event, which the reactor's allow_emit must match. It
// takes Entity, Type, Codec, Data and Meta from ev, and the host fills in the rest.
//
// The event is published only if the handler returns nil, before the Ack. Its ID
// derives from the event being handled, so that a redelivery which emits the same
// events in the same order does not publish them twice.
func Emit(ctx context.Context, ev *Event) error {
	own := Event{Entity: ev.Entity, Type: ev.Type, Codec: ev.Codec, Data: ev.Data, Meta: ev.Meta}
	_, err := call(ctx, importEmit, own.AppendFrame(nil))
	return err
}
