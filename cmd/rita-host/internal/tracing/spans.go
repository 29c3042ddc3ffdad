package tracing

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host"
	"github.com/rita-host/rita-host/host/plugin"
)

var w3c propagation.TraceContext

const metaCauseID = "cause-id"

func isTraceKey(key string) bool {
	return strings.EqualFold(key, "traceparent") || strings.EqualFold(key, "tracestate")
}

// metaCarrier looks up an event's metadata case-insensitively, because HTTP clients
// capitalize header names.
type metaCarrier struct{ propagation.MapCarrier }

func (m metaCarrier) Get(key string) string {
	if value, ok := m.MapCarrier[key]; ok {
		return value
	}
	for name, value := range m.MapCarrier {
		if strings.EqualFold(name, key) {
			return value
		}
	}
	return ""
}

// sanitize truncates text from an event and makes it valid UTF-8. One invalid byte
// would fail the export of a whole batch.
func sanitize(s string) string { return strings.ToValidUTF8(fmt.Sprintf("%.1024s", s), "\uFFFD") }

// Handler wraps each call in a span.
func (t *Tracer) Handler(reactor string, next host.Handler) host.Handler {
	if t == nil {
		return next
	}
	return func(ctx context.Context, ev *host.Event) error {
		ctx, span := t.startProcess(w3c.Extract(ctx, metaCarrier{ev.Meta}), reactor, trace.WithAttributes(eventAttributes(ev)...))
		defer span.End()
		err := next(ctx, ev)
		setResult(span, err)
		return err
	}
}

// startProcess starts the span of a handler's call.
func (t *Tracer) startProcess(ctx context.Context, reactor string, opts ...trace.SpanStartOption) (context.Context, trace.Span) {
	return t.tracer.Start(ctx, "process "+reactor, append(opts, trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(
		attribute.String("messaging.system", "nats"),
		attribute.String("messaging.operation.name", "process"),
		attribute.String("messaging.operation.type", "process"),
		attribute.String("messaging.consumer.group.name", reactor)))...)
}

func eventAttributes(ev *host.Event) []attribute.KeyValue {
	return []attribute.KeyValue{
		attribute.String("messaging.destination.name", sanitize(ev.Subject)),
		attribute.String("messaging.message.id", sanitize(ev.ID)),
		attribute.Int64("rita.sequence", int64(ev.Sequence)),
		attribute.Int("rita.attempt", ev.Attempt),
	}
}

func setResult(span trace.Span, err error) {
	span.SetAttributes(attribute.String("rita.status", abi.StatusOf(err).String()))
	if err != nil {
		span.SetAttributes(attribute.String("error.type", handlerErrorType(err)))
		span.SetStatus(codes.Error, sanitize(err.Error()))
	}
}

// handlerErrorType returns the fault, or else the status that the handler returned.
func handlerErrorType(err error) string {
	if failure, ok := errors.AsType[*abi.Failure](err); ok && failure.Fault != "" {
		return string(failure.Fault)
	}
	return abi.StatusOf(err).String()
}

// Transport wraps each request in a span and propagates the trace context. The
// span has no path or query, which may hold a secret.
func (t *Tracer) Transport(next http.RoundTripper) http.RoundTripper {
	if t == nil {
		return next
	}
	return transport{t.tracer, next}
}

type transport struct {
	tracer trace.Tracer
	next   http.RoundTripper
}

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	method := "_OTHER"
	switch req.Method {
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions:
		method = req.Method
	}
	ctx, span := t.tracer.Start(req.Context(), method, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(
		attribute.String("http.request.method", method), attribute.String("server.address", req.URL.Hostname()),
		attribute.Int("server.port", portOf(req.URL))))
	defer span.End()
	req = req.Clone(ctx)
	req.Header.Del("Tracestate")
	w3c.Inject(ctx, propagation.HeaderCarrier(req.Header))
	resp, err := t.next.RoundTrip(req)
	if err == nil {
		span.SetAttributes(attribute.Int("http.response.status_code", resp.StatusCode))
	}
	if err != nil || resp.StatusCode >= http.StatusBadRequest {
		span.SetAttributes(attribute.String("error.type", requestErrorType(resp, err)))
		span.SetStatus(codes.Error, "")
	}
	return resp, err
}

func portOf(u *url.URL) int {
	if port, err := strconv.Atoi(u.Port()); err == nil {
		return port
	}
	if u.Scheme == "http" {
		return 80
	}
	return 443
}

// requestErrorType returns the status code of a failed request, or the class of its error.
func requestErrorType(resp *http.Response, err error) string {
	if err == nil {
		return strconv.Itoa(resp.StatusCode)
	}
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		return "timeout"
	}
	return "_OTHER"
}

// Emitter gives emitted events a parent: the delivery's span, or see [parentOf].
func (t *Tracer) Emitter(next plugin.Emitter) plugin.Emitter {
	if t == nil {
		return next
	}
	return emitter{next}
}

type emitter struct{ next plugin.Emitter }

func (e emitter) Emit(ctx context.Context, events ...*abi.Event) error {
	for _, ev := range events {
		// A guest may have copied the metadata of the event that it handles.
		maps.DeleteFunc(ev.Meta, func(key, _ string) bool { return isTraceKey(key) })
		w3c.Inject(parentOf(ctx, ev.Meta[metaCauseID]), propagation.MapCarrier(ev.Meta))
	}
	return e.next.Emit(ctx, events...)
}
