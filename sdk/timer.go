package sdk

import (
	"context"
	"time"

	"github.com/rita-host/rita-host/abi"
)

// SetTimer has ev delivered to this reactor alone at the given time, with Timer set. It needs
// timers = true. It takes Entity, Type, Codec, Data and Meta from ev, and the Entity is by default
// that of the event being handled. A time in the past falls due at once.
//
// The timer is set only if the handler returns nil, before the Ack. It replaces any other of the
// same key. A key is up to 1 KiB, and is private to the reactor and the event's tenant.
//
// In a handler of batches it fails: use [Batch.SetTimer].
func SetTimer(ctx context.Context, key string, at time.Time, ev *Event) error {
	return setTimer(ctx, 0, key, at, ev)
}

// CancelTimer removes the timer of a key, which need not exist, on the terms of [SetTimer].
func CancelTimer(ctx context.Context, key string) error { return cancelTimer(ctx, 0, key) }

func setTimer(ctx context.Context, cause int64, key string, at time.Time, ev *Event) error {
	if ev == nil {
		ev = &Event{} // The host says what it lacks.
	}
	req := abi.TimerRequest{Key: key, FollowUp: followUp(cause, ev)}
	req.Time = at
	_, err := call(ctx, importTimerSet, req.AppendFrame(nil))
	return err
}

func cancelTimer(ctx context.Context, cause int64, key string) error {
	req := abi.TimerRequest{Key: key, FollowUp: abi.FollowUp{Cause: cause}}
	_, err := call(ctx, importTimerCancel, req.AppendFrame(nil))
	return err
}
