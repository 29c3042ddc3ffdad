package cluster

import (
	"context"
	"time"
)

// noticeAfter spares the notice when a single request is lost.
const noticeAfter = 2 * time.Second

type noticeKey struct{}

// WithNotice has the requests under ctx call notice whenever one that has waited
// for some time is repeated. Several may call it together.
func WithNotice(ctx context.Context, notice func(why error)) context.Context {
	return context.WithValue(ctx, noticeKey{}, notice)
}

// Repeating tells the notice of ctx, if any, of a failed try at a request.
func Repeating(ctx context.Context, began time.Time, why error) {
	if notice, ok := ctx.Value(noticeKey{}).(func(error)); ok && ctx.Err() == nil && time.Since(began) >= noticeAfter {
		notice(why)
	}
}
