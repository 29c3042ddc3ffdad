package host

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/host/internal/dispatch"
	"github.com/rita-host/rita-host/host/internal/pull"
)

// Reactor is this process's handle to a durable. It is safe for concurrent use.
type Reactor struct {
	store *Store
	name  string
	// These are passed from binding to binding; only the current one uses them.
	uncounted, uncountedRedrives, uncountedTimers pull.Uncounted
	// bindLock is held during Bind. It is a channel so that a context can end the wait.
	bindLock chan struct{}
	// firstBound is the durable as the first Bind found it.
	firstBound *jetstream.ConsumerInfo

	mu      sync.Mutex
	binding *dispatch.Binding
}

func newReactor(store *Store, name string) *Reactor {
	return &Reactor{
		store: store, name: name, bindLock: make(chan struct{}, 1),
		uncounted: pull.Uncounted{}, uncountedRedrives: pull.Uncounted{}, uncountedTimers: pull.Uncounted{},
	}
}

// ReactorInfo is a reactor's config and progress on the server.
type ReactorInfo struct {
	// Config is as it was given, with defaults filled in, and can be passed to
	// [Store.UpdateReactor]. Another tenant's filters show as whole subjects.
	Config ReactorConfig
	// Tenant owns the reactor. It is empty on a store without tenants.
	Tenant string
	// Paused is true from [Store.PauseReactor] until [Store.ResumeReactor].
	Paused bool
	// Created is when the durable was created.
	Created time.Time
	// Pending counts the matching events that were never delivered.
	Pending uint64
	// Unacknowledged counts the events that are delivered and not yet finished.
	Unacknowledged int
	// Redelivered counts those of them that were delivered more than once.
	Redelivered int
}

// Health is the state of a handle in this process.
type Health struct {
	// Bound is true from Bind until Unbind has finished.
	Bound bool
	// Standby is true while another process holds an ordered reactor's lease.
	Standby bool
	// Err says why a bound reactor gets no events or cannot settle one. It clears
	// by itself, unless it is [ErrReactorDeleted] or the connection was closed.
	Err error
	// Warning reports that events may have left the stream before they were handled, which
	// stays until Unbind, or that the server's limits do not suit the reactor.
	Warning error
	// Breaker is nil unless the reactor's breaker is open.
	Breaker *OpenBreaker
}

// Name returns the reactor's name.
func (r *Reactor) Name() string { return r.name }

// Info reads the reactor from the server.
func (r *Reactor) Info(ctx context.Context) (*ReactorInfo, error) {
	durable, err := r.store.readDurable(ctx, r.name)
	if err != nil {
		return nil, r.store.reactorError("read", r.name, err)
	}
	return r.store.infoOf(durable), nil
}

func (s *Store) infoOf(durable *jetstream.ConsumerInfo) *ReactorInfo {
	return &ReactorInfo{
		Config:         s.fromDurable(&durable.Config),
		Tenant:         s.layout.OwnerOf(pull.Subjects(&durable.Config)).Tenant,
		Paused:         durable.Paused,
		Created:        durable.Created,
		Pending:        durable.NumPending,
		Unacknowledged: durable.NumAckPending,
		Redelivered:    durable.NumRedelivered,
	}
}

// Health reports on the handle without asking the server.
func (r *Reactor) Health() Health {
	if binding := r.current(); binding != nil {
		standby, warnings, err := binding.Health()
		return Health{Bound: true, Standby: standby, Err: err, Warning: errors.Join(warnings...), Breaker: (*OpenBreaker)(binding.Breaker())}
	}
	return Health{}
}

// current returns the binding unless it has ended.
func (r *Reactor) current() *dispatch.Binding {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.binding != nil {
		select {
		case <-r.binding.Done():
			r.binding = nil
		default:
		}
	}
	return r.binding
}
