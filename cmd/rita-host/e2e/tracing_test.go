//go:build unix

package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	spans "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/toolchain"
)

const (
	traceID  = "4bf92f3577b34da6a3ce929d0e0e4736"
	parentID = "00f067aa0ba902b7"
)

// traces is an OTLP collector.
type traces struct {
	collector.UnimplementedTraceServiceServer
	mu    sync.Mutex
	spans []*spans.Span
	text  strings.Builder
}

func (c *traces) Export(_ context.Context, request *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.text.WriteString(request.String())
	for _, resource := range request.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			c.spans = append(c.spans, scope.GetSpans()...)
		}
	}
	return &collector.ExportTraceServiceResponse{}, nil
}

func (c *traces) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request collector.ExportTraceServiceRequest
	if body, err := io.ReadAll(r.Body); err != nil || r.URL.Path != "/v1/traces" || proto.Unmarshal(body, &request) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	_, _ = c.Export(r.Context(), &request)
}

// child finds the one span of the test's trace with this name and parent, and
// returns its ID.
func (c *traces) child(t *testing.T, name, parent string) (id string) {
	t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, span := range c.spans {
		if span.GetName() == name && fmt.Sprintf("%x/%x", span.GetTraceId(), span.GetParentSpanId()) == traceID+"/"+parent {
			return fmt.Sprintf("%x", span.GetSpanId())
		}
	}
	t.Fatalf("no span %q under %s in:\n%s", name, parent, &c.text)
	return ""
}

func (c *traces) exported() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.text.String()
}

func TestTraceRunsThroughCallsAndEmits(t *testing.T) {
	s := newWorkdir(t, "")
	received := make(chan string, 2)
	endpoint := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { received <- r.Header.Get("Traceparent") }))
	t.Cleanup(endpoint.Close)
	var collected traces
	sink := httptest.NewServer(&collected)
	t.Cleanup(sink.Close)

	wasm, err := toolchain.Go.Build(t.Context(), "testdata/effects", toolchain.Options{})
	s.must(err)
	s.write("effects.wasm", string(wasm))
	s.write("plugins/after.wasm", s.guest("trap"))
	s.write("host.toml", base+
		declare("caller", "module = 'effects.wasm'", "filters = ['*.*.leak']", "secrets = { key = { env = 'KEY' } }",
			fmt.Sprintf("allow_http = ['%s']\nconfig = { url = '%[1]s/%s' }", endpoint.URL, firstSecret))+
		declare("relay", "module = 'effects.wasm'", "filters = ['*.*.relay']", "allow_emit = ['*.*.relayed']")+
		declare("after", "filters = ['*.*.relayed']"))
	s.env = []string{"KEY=" + firstSecret, "OTEL_EXPORTER_OTLP_ENDPOINT=" + sink.URL, "OTEL_SERVICE_NAME=shop"}
	p := s.start()

	// One event has the context in its metadata, the other in a bare header.
	const traceparent = "00-" + traceID + "-" + parentID + "-01"
	s.exec(0, `{"entity":"order.1","type":"relay","meta":{"traceparent":"`+traceparent+`"}}`, "publish", "-")
	conn, err := nats.Connect(p.await("embedded NATS server started")["url"], nats.NoReconnect())
	s.must(err)
	defer conn.Close()
	_, err = conn.RequestMsg(&nats.Msg{Subject: "$ES.orders.order.2.leak", Header: nats.Header{"Traceparent": {traceparent}}}, waitLimit)
	s.must(err)
	p.await("term", "reactor", "caller")
	p.await("nak", "reactor", "after")
	p.stop()

	request := collected.child(t, "POST", collected.child(t, "process caller", parentID))
	if got, want := <-received, "00-"+traceID+"-"+request+"-01"; got != want {
		t.Errorf("the endpoint got traceparent %q, want %q", got, want)
	}
	collected.child(t, "process after", collected.child(t, "process relay", parentID))
	s.contains(collected.exported(), `"shop"`, "leaked ***", "STATUS_CODE_ERROR", `"trap"`)
	if strings.Contains(collected.exported(), secretPrefix) {
		t.Errorf("a span shows a secret:\n%s", collected.exported())
	}
}

func TestTracingFollowsTheStandardVariables(t *testing.T) {
	s := newWorkdir(t, base+autoload)
	s.write("plugins/mail.wasm", s.guest("ack"))
	var collected traces
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	server := grpc.NewServer()
	collector.RegisterTraceServiceServer(server, &collected)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	handleOne := func(entity string, variables ...string) *process {
		s.env = append([]string{"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://" + listener.Addr().String(), "OTEL_EXPORTER_OTLP_PROTOCOL=grpc"}, variables...)
		p := s.start()
		s.publish(entity)
		p.await("ack", "entity", entity)
		p.stop()
		return p
	}

	handleOne("order.off", "OTEL_SDK_DISABLED=true")
	handleOne("order.unsampled", "OTEL_TRACES_SAMPLER=always_off")
	if got := collected.exported(); got != "" {
		t.Errorf("exported while off: %s", got)
	}
	handleOne("order.on")
	s.contains(collected.exported(), "process mail", "order.on")

	server.Stop()
	handleOne("order.unexported").await("the last spans were not exported")

	s.env = []string{"OTEL_TRACES_EXPORTER=zipkin"}
	s.start().await("an OTEL_ variable has an invalid value", "variable", "OTEL_TRACES_EXPORTER", "use", "otlp or none")
}
