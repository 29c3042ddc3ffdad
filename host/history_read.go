package host

import (
	"context"
	"iter"
	"maps"
	"math"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/internal/jsutil"
)

// maxSubjectCursors is the most subjects of an entity that are read singly.
const maxSubjectCursors = 256

// cursor reads the messages of one filter.
type cursor struct {
	filter string
	// head is the next message, or nil before it is read. left is the most that are unread.
	head *jetstream.RawStreamMsg
	left uint64
}

// cursorsFor returns a cursor for each subject that the filters match. The server finds a
// subject's messages by its index, whereas for a wildcard it reads through the stream.
func (s *Store) cursorsFor(ctx context.Context, filters []string) (cursors []cursor, _ error) {
	counts := map[string]uint64{}
	for _, filter := range filters {
		found, err := jsutil.Subjects(ctx, s.js, s.layout.Stream(), filter)
		if err != nil {
			return nil, err
		}
		maps.Copy(counts, found)
	}
	if len(counts) > maxSubjectCursors {
		clear(counts)
		for _, filter := range filters {
			counts[filter] = math.MaxUint64
		}
	}
	for filter, count := range counts {
		cursors = append(cursors, cursor{filter: filter, left: count})
	}
	return cursors, nil
}

// messages returns those after a sequence that match any of the filters, in order.
func (s *Store) messages(ctx context.Context, filters []string, after uint64) iter.Seq2[*jetstream.RawStreamMsg, error] {
	return func(yield func(*jetstream.RawStreamMsg, error) bool) {
		cursors, err := s.cursorsFor(ctx, filters)
		if err != nil {
			yield(nil, err)
			return
		}
		merge(ctx, s.events, cursors, after)(yield)
	}
}

// merge returns the messages of the cursors after a sequence, in order.
func merge(ctx context.Context, stream jetstream.Stream, cursors []cursor, after uint64) iter.Seq2[*jetstream.RawStreamMsg, error] {
	return func(yield func(*jetstream.RawStreamMsg, error) bool) {
		var err error
		for position := after; err == nil; {
			var first *jetstream.RawStreamMsg
			for i := 0; i < len(cursors) && err == nil; i++ {
				c := &cursors[i]
				if err = c.advance(ctx, stream, position); c.head != nil && (first == nil || c.head.Sequence < first.Sequence) {
					first = c.head
				}
			}
			if err == nil && (first == nil || !yield(first, nil)) {
				return
			} else if err == nil {
				position = first.Sequence
			}
		}
		yield(nil, err)
	}
}

// advance makes head the first message after a sequence, or nil if there is none.
func (c *cursor) advance(ctx context.Context, stream jetstream.Stream, after uint64) (err error) {
	if c.head != nil && c.head.Sequence > after {
		return nil
	}
	if c.head = nil; c.left > 0 {
		c.head, err = jsutil.NextMsg(ctx, stream, []string{c.filter}, after+1)
		if c.left--; c.head == nil {
			c.left = 0
		}
	}
	return err
}
