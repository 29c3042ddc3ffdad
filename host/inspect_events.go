package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/host/internal/pull"
	"github.com/rita-host/rita-host/internal/inspect"
	"github.com/rita-host/rita-host/internal/jsutil"
	"github.com/rita-host/rita-host/internal/rita"
)

// singleReads is how many messages are cheaper to read one by one than through a consumer.
const singleReads = 200

// inspector is the [inspect.Store] of a store.
type inspector struct{ *Store }

func init() {
	inspect.Of = func(store inspect.HostStore) inspect.Store { return inspector{store.(*Store)} }
}

func (s inspector) LastSequence(ctx context.Context) (uint64, error) {
	stream, err := s.js.Stream(ctx, s.layout.Stream())
	if err != nil {
		return 0, fmt.Errorf("read store %q: %w", s.layout.Store, jsutil.Opaque(err))
	}
	return stream.CachedInfo().State.LastSeq, nil
}

func (s inspector) Events(ctx context.Context, q inspect.Query) iter.Seq2[*inspect.Event, error] {
	return func(yield func(*inspect.Event, error) bool) {
		if err := s.eachEvent(ctx, q, func(ev *inspect.Event) bool { return yield(ev, nil) }); err != nil {
			yield(nil, fmt.Errorf("read the events of store %q: %w", s.layout.Store, jsutil.Opaque(err)))
		}
	}
}

func (s inspector) eachEvent(ctx context.Context, q inspect.Query, visit func(*inspect.Event) bool) error {
	subjects, byEntity, err := s.subjectsOf(ctx, q)
	if err == nil && q.Through == 0 {
		q.Through, err = s.LastSequence(ctx)
	}
	if err == nil && !q.Since.IsZero() {
		q.From, err = s.firstSince(ctx, q.Since, max(q.From, 1), q.Through)
	}
	after := max(q.From, 1) - 1
	if err != nil || len(subjects) == 0 || after >= q.Through {
		return err
	}
	messages := s.scan(ctx, s.events, subjects, after, q.Through)
	if byEntity && q.Through-after > singleReads {
		messages = s.messages(ctx, subjects, after)
	}
	for msg, err := range messages {
		if err != nil || msg.Sequence > q.Through {
			return err
		}
		ev := &inspect.Event{Stored: msg.Time.UTC(), Header: msg.Header, Body: msg.Data}
		ev.Undecodable = s.layout.Decode(&ev.Event, rita.Message{Subject: msg.Subject, Header: msg.Header, Data: msg.Data}, msg.Sequence, msg.Time)
		// In a Rita store the subjects have decided, also for a message that cannot be decoded.
		matches := s.layout.Plain == "" || cmp.Or(q.Type, ev.Type) == ev.Type && (cmp.Or(q.Entity, ev.Entity) == ev.Entity || byEntity && ev.Undecodable != nil)
		if matches && !errors.Is(ev.Undecodable, rita.ErrMarker) && !visit(ev) {
			break
		}
	}
	return nil
}

func (s inspector) subjectsOf(ctx context.Context, q inspect.Query) (subjects []string, byEntity bool, err error) {
	scoped := s.Store
	if q.Tenant != "" {
		if scoped, err = s.Tenant(q.Tenant); err != nil {
			return nil, false, err
		}
	}
	if err := errors.Join(scoped.layout.CheckFilters(q.Filters)...); err != nil {
		return nil, false, err
	}
	subjects, byEntity, err = scoped.layout.QuerySubjects(q.Filters, q.Entity, q.Type)
	if err != nil || q.Reactor == "" {
		return subjects, byEntity, err
	}
	durable, err := s.readDurable(ctx, q.Reactor)
	if err != nil {
		return nil, false, err
	}
	if own := pull.Subjects(&durable.Config); len(own) > 0 {
		subjects = rita.FilterSet(subjects).Intersect(own)
	}
	return subjects, byEntity, nil
}

// firstSince searches a range of sequences for the one from which messages were stored at or after a time.
func (s inspector) firstSince(ctx context.Context, since time.Time, low, high uint64) (uint64, error) {
	for low <= high {
		middle := low + (high-low)/2
		switch msg, err := jsutil.NextMsg(ctx, s.events, nil, middle); {
		case err != nil:
			return 0, err
		case msg != nil && msg.Time.Before(since):
			low = msg.Sequence + 1
		default:
			high = middle - 1
		}
	}
	return low, nil
}

// scan returns the messages of a stream that match any of the filters, in a range of sequences.
// It reads in bulk where it can, and the stream's leader decides where the end is.
func (s *Store) scan(ctx context.Context, stream jetstream.Stream, filters []string, after, through uint64) iter.Seq2[*jetstream.RawStreamMsg, error] {
	return func(yield func(*jetstream.RawStreamMsg, error) bool) {
		position := after
		emit := func(msg *jetstream.RawStreamMsg) bool {
			position = msg.Sequence
			return position <= through && yield(msg, nil) && position < through
		}
		var cursors []cursor
		for _, filter := range filters {
			cursors = append(cursors, cursor{filter: filter, left: math.MaxUint64})
		}
		for singles, ended := singleReads, false; !ended; {
			if began := position; through-position > singleReads {
				for msg := range jsutil.ReadBulk(ctx, s.js, stream, filters, position) {
					if !emit(msg) {
						return
					}
				}
				if position == began {
					singles *= 2
				}
			}
			read := 0
			for msg, err := range merge(ctx, stream, cursors, position) {
				if err != nil {
					yield(nil, err)
				}
				if err != nil || !emit(msg) {
					return
				}
				if read++; read == singles {
					break
				}
			}
			ended = read < singles
		}
	}
}
