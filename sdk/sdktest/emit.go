package sdktest

import (
	"context"

	"github.com/rita-host/rita-host/abi"
)

// outbox is a plugin.Emitter that keeps the events.
type outbox struct{ tray[abi.Event] }

func (o *outbox) Emit(_ context.Context, events ...*abi.Event) error {
	for _, ev := range events {
		o.add(*ev)
	}
	return nil
}
