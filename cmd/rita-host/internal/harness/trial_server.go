package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host/plugin"
)

// readTimeout bounds one read of state, or of a page of history.
const readTimeout = 30 * time.Second

// StateReader is the part of a reactor's state that a trial may use.
type StateReader interface {
	Get(ctx context.Context, tenant, key string) (abi.Entry, error)
}

// serverReads reads state and history for both modules. A read that fails ends the trial, as both
// modules would otherwise fail alike and seem to agree. So reads do not use the guest's context.
type serverReads struct {
	state   StateReader
	history plugin.History

	ctx context.Context
	err error
	// values has what the current call has read, so that a running host's write cannot come
	// between the two modules.
	values map[stateKey]stateValue
	// past has the history that the current call has read, by sequence, until it is too large for a case.
	past     map[uint64]*abi.Event
	pastSize int
}

func (s *serverReads) begin(ctx context.Context) {
	s.ctx, s.values, s.past, s.pastSize = ctx, map[stateKey]stateValue{}, map[uint64]*abi.Event{}, 0
}

func (s *serverReads) failure() error { return cmp.Or(s.ctx.Err(), s.err) }

// foundState reports whether the current call has read a key that exists on the server.
func (s *serverReads) foundState() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.values)), stateValue.exists)
}

func (s *serverReads) value(key stateKey) (stateValue, error) {
	if value, known := s.values[key]; known || s.state == nil {
		return value, nil
	}
	if s.err != nil {
		return stateValue{}, s.err
	}
	ctx, cancel := context.WithTimeout(s.ctx, readTimeout)
	defer cancel()
	entry, err := s.state.Get(ctx, key.tenant, key.key)
	if err != nil && !errors.Is(err, abi.CodeNotFound) {
		s.err = fmt.Errorf("cannot read the state from the server: %w", err)
		return stateValue{}, s.err
	}
	s.values[key] = stateValue{data: string(entry.Value), revision: entry.Revision}
	return s.values[key], nil
}

func (s *serverReads) History(_ context.Context, current *abi.Event, entity string, filters []string, after uint64) iter.Seq2[*abi.Event, error] {
	return func(yield func(*abi.Event, error) bool) {
		ctx, cancel := context.WithTimeout(s.ctx, readTimeout)
		defer cancel()
		for ev, err := range s.history.History(ctx, current, entity, filters, after) {
			switch {
			case err != nil && !errors.Is(err, abi.CodeDenied) && !errors.Is(err, abi.CodeInvalid):
				s.err = fmt.Errorf("cannot read history from the server: %w", err)
			case err == nil && s.past[ev.Sequence] == nil && s.pastSize <= maxCaseText:
				s.past[ev.Sequence], s.pastSize = ev, s.pastSize+len(ev.Data)+len(ev.Subject)
			}
			if !yield(ev, err) {
				return
			}
		}
	}
}
