package sdk

import (
	"context"
	"iter"

	"github.com/rita-host/rita-host/abi"
)

// History returns the events of an entity that the reactor's allow_read matches, oldest first.
// They are those of this tenant that were stored before the event being handled, or before a
// timer fell due, so each attempt sees the same. It reads a page at a time, and ends after an error.
//
// In a handler of batches it fails: use [Batch.History].
func History(ctx context.Context, entity string) iter.Seq2[*Event, error] {
	return history(ctx, 0, entity)
}

func history(ctx context.Context, cause int64, entity string) iter.Seq2[*Event, error] {
	return func(yield func(*Event, error) bool) {
		for req := (abi.HistoryRequest{Entity: entity, Cause: cause}); ; {
			var page abi.HistoryPage
			reply, err := call(ctx, importHistory, req.AppendFrame(nil))
			if err == nil {
				err = page.ParseFrame(reply)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			for _, ev := range page.Events {
				if !yield(ev, nil) {
					return
				}
			}
			if req.After = page.Next; page.Next == 0 {
				return
			}
		}
	}
}
