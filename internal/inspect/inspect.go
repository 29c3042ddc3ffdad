// Package inspect gives the command those parts of a store that are not in the API of package host.
package inspect

import (
	"context"
	"errors"
	"iter"
)

// ErrNoStore is the error of opening a missing store under [Existing].
var ErrNoStore = errors.New("it does not exist on the server yet; rita-host run or publish creates it")

type existingKey struct{}

// Existing returns a context with which host.OpenStore neither creates nor resizes a stream.
func Existing(ctx context.Context) context.Context {
	return context.WithValue(ctx, existingKey{}, true)
}

// IsExisting reports whether ctx comes from [Existing].
func IsExisting(ctx context.Context) bool { return ctx.Value(existingKey{}) != nil }

// Of returns the [Store] of a *host.Store, in the same scope. Package host sets it.
var Of func(HostStore) Store

// HostStore stands for *host.Store, which this package cannot import.
type HostStore interface {
	ResumeReactor(ctx context.Context, name string) error
}

// Store reads a store. Only the writes of a [State] change what is stored.
type Store interface {
	// Events returns the events that match, oldest first, in bounded memory. It ends after an error.
	Events(context.Context, Query) iter.Seq2[*Event, error]
	// LastSequence returns the sequence of the newest message, or 0.
	LastSequence(context.Context) (uint64, error)
	// Outcomes returns, for each of up to 1,000 events, its outcome in each reactor whose filters
	// match it, by name. A reactor that is not "" is the only one that is read.
	Outcomes(ctx context.Context, reactor string, events []*Event) ([][]Outcome, error)
	// CountAllDeadLetters counts the dead letters of all reactors, also of deleted ones.
	CountAllDeadLetters(context.Context) (uint64, error)
	// State opens a reactor's existing state, or returns [ErrNoState].
	State(ctx context.Context, reactor string) (State, error)
}
