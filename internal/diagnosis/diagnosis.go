// Package diagnosis gives the command details of a reactor's status that the public API
// does not promise.
package diagnosis

import "context"

// Details is what host.Reactor.Status fills in when its context comes from [With].
type Details struct {
	// Streak is the most consecutive failed attempts of any binding, and StreakReason is
	// the reason of the latest.
	Streak       uint64
	StreakReason string
	// RetryReason describes the latest attempt that ended in a retry.
	RetryReason string
	// Stalled says why a binding cannot handle events.
	Stalled string
	// WindowFull reports whether the events that wait for a retry keep all others waiting.
	WindowFull bool
	// Unserved reports whether work waits while nothing is bound and no other client pulls.
	Unserved bool
	// NewestDeadLetter is an ID, or 0.
	NewestDeadLetter uint64
}

type key struct{}

// With returns a context that asks for the details.
func With(ctx context.Context, details *Details) context.Context {
	return context.WithValue(ctx, key{}, details)
}

// From returns the details to fill in, or nil.
func From(ctx context.Context) *Details {
	details, _ := ctx.Value(key{}).(*Details)
	return details
}
