package tracing

import (
	"context"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/rita-host/rita-host/host"
)

// maxLinks is how many of a batch's events its span links to. It is also the SDK's default limit.
const maxLinks = 128

// causesKey is the context key of a func() map[string]trace.SpanContext, which returns the
// trace contexts of a batch's events by their IDs.
type causesKey struct{}

// BatchHandler wraps each call in a span. A span has only one parent, so this one starts a
// trace, and has links to those of the events.
func (t *Tracer) BatchHandler(reactor string, next host.BatchHandler) host.BatchHandler {
	if t == nil {
		return next
	}
	return func(ctx context.Context, batch *host.Batch) error {
		ctx, span := t.startProcess(ctx, reactor, trace.WithNewRoot(), trace.WithLinks(linksTo(batch.Events)...),
			trace.WithAttributes(attribute.Int("messaging.batch.message_count", len(batch.Events))))
		defer span.End()
		err := next(context.WithValue(ctx, causesKey{}, sync.OnceValue(func() map[string]trace.SpanContext { return tracesByID(batch.Events) })), batch)

		// The span's result is the call's error, or else that of the first event that failed.
		result, failed := err, 0
		for i := range batch.Events {
			if err != nil || batch.Err(i) != nil {
				failed++
			}
			if result == nil {
				result = batch.Err(i)
			}
		}
		span.SetAttributes(attribute.Int("rita.failed_count", failed))
		setResult(span, result)
		return err
	}
}

// traceOf returns an invalid context for an event that has none.
func traceOf(ev *host.Event) trace.SpanContext {
	return trace.SpanContextFromContext(w3c.Extract(context.Background(), metaCarrier{ev.Meta}))
}

func linksTo(events []*host.Event) (links []trace.Link) {
	for _, ev := range events {
		if parent := traceOf(ev); parent.IsValid() {
			links = append(links, trace.Link{SpanContext: parent, Attributes: eventAttributes(ev)})
		}
		if len(links) == maxLinks {
			break
		}
	}
	return links
}

func tracesByID(events []*host.Event) map[string]trace.SpanContext {
	traces := make(map[string]trace.SpanContext, len(events))
	for _, ev := range events {
		traces[ev.ID] = traceOf(ev)
	}
	return traces
}

// parentOf returns the context that a follow-up event or message continues. In a batch that is its
// cause's, if the cause has one, so that a chain of events stays in one trace.
func parentOf(ctx context.Context, causeID string) context.Context {
	if causes, inBatch := ctx.Value(causesKey{}).(func() map[string]trace.SpanContext); inBatch {
		if cause := causes()[causeID]; cause.IsValid() {
			return trace.ContextWithSpanContext(ctx, cause)
		}
	}
	return ctx
}
