package tracing

import (
	"context"
	"maps"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host/plugin"
)

// Publisher is [Tracer.Emitter] for messages.
func (t *Tracer) Publisher(next plugin.Publisher) plugin.Publisher {
	if t == nil {
		return next
	}
	return publisher{next}
}

type publisher struct{ next plugin.Publisher }

func (p publisher) Publish(ctx context.Context, messages ...*abi.Message) error {
	for _, msg := range messages {
		inject(parentOf(ctx, strings.Join(msg.Header[metaCauseID], "")), msg)
	}
	return p.next.Publish(ctx, messages...)
}

// Call answers a guest's NATS request.
type Call = func(context.Context, *abi.Message) (*abi.Message, error)

// Call wraps each request in a span and propagates the trace context. The span has no
// subject, which may hold a secret.
func (t *Tracer) Call(next Call) Call {
	if t == nil {
		return next
	}
	return func(ctx context.Context, request *abi.Message) (*abi.Message, error) {
		ctx, span := t.tracer.Start(ctx, "request", trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(
			attribute.String("messaging.system", "nats"), attribute.String("messaging.operation.name", "request")))
		defer span.End()
		inject(ctx, request)
		reply, err := next(ctx, request)
		if err != nil {
			span.SetAttributes(attribute.String("error.type", requestErrorType(nil, err)))
			span.SetStatus(codes.Error, "")
		}
		return reply, err
	}
}

// inject replaces a message's trace context.
func inject(ctx context.Context, msg *abi.Message) {
	maps.DeleteFunc(msg.Header, func(name string, _ []string) bool { return isTraceKey(name) })
	fields := propagation.MapCarrier{}
	w3c.Inject(ctx, fields)
	if msg.Header == nil {
		msg.Header = map[string][]string{}
	}
	for name, value := range fields {
		msg.Header[name] = []string{value}
	}
}
