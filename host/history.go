package host

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/rita-host/rita-host/internal/jsutil"
	"github.com/rita-host/rita-host/internal/rita"
)

// History returns the events of an entity that the filters select, oldest first, and makes the
// store the History of a plugin's grants. They are in the tenant of current, have a sequence
// above after, and were stored before current or, if that is a timer, before its Time.
//
// It reads one event at a time from the stream's leader, and ends after an error. The error wraps
// [abi.CodeDenied] if the filters cannot select any event of the entity. A message that
// cannot be decoded is logged and left out. A plain stream needs an EntityToken.
func (s *Store) History(ctx context.Context, current *Event, entity string, filters []string, after uint64) iter.Seq2[*Event, error] {
	return func(yield func(*Event, error) bool) {
		layout, err := s.layoutFor(current)
		var subjects []string
		if err == nil {
			subjects, err = layout.HistorySubjects(entity, filters)
		}
		if err != nil {
			yield(nil, err)
			return
		}
		for msg, err := range s.messages(ctx, subjects, after) {
			if err != nil {
				yield(nil, fmt.Errorf("read the history of %s: %w", entity, jsutil.Opaque(err)))
				return
			}
			if current.Timer && !msg.Time.Before(current.Time) || !current.Timer && msg.Sequence >= current.Sequence {
				return
			}
			ev := new(Event)
			err = layout.Decode(ev, rita.Message{Subject: msg.Subject, Header: msg.Header, Data: msg.Data}, msg.Sequence, msg.Time)
			if err == nil && !yield(ev, nil) {
				return
			} else if err != nil && !errors.Is(err, rita.ErrMarker) {
				s.logger.Warn("history leaves out a message that cannot be decoded", "store", layout.Store, "seq", msg.Sequence, "error", err)
			}
		}
	}
}

// layoutFor returns the layout in the scope of an event's tenant.
func (s *Store) layoutFor(ev *Event) (rita.Layout, error) {
	if s.layout.Unscoped() || ev.Tenant != s.layout.Tenant {
		scoped, err := s.Tenant(ev.Tenant)
		if err != nil {
			return rita.Layout{}, err
		} else if s.layout.Tenant != "" {
			return rita.Layout{}, fmt.Errorf("the event %w than %q", ErrTenantMismatch, s.layout.Tenant)
		}
		return scoped.layout, nil
	}
	return s.layout, nil
}
