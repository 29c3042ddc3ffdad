//go:build unix

package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/cmd/rita-host/e2e/internal/testbuild"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/toolchain"
	"github.com/rita-host/rita-host/host/plugin"
	"github.com/rita-host/rita-host/internal/limit"
)

const batchGuestMemory = 32 << 20

// pageFences gives the fence of the code blocks of each language that has a page of its own.
var pageFences = map[string]string{"rust": "rust", "c": "c", "assemblyscript": "ts", "typescript": "ts"}

// bulkService keeps the last request's body and the entities of the last emits.
type bulkService struct {
	body    string
	emitted []string
}

func (b *bulkService) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(req.Body)
	b.body = string(body)
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, err
}

func (b *bulkService) Emit(_ context.Context, events ...*abi.Event) error {
	b.emitted = nil
	for _, ev := range events {
		b.emitted = append(b.emitted, ev.Entity)
	}
	return nil
}

// loadWithBulkService loads the project's module with one instance.
func loadWithBulkService(s *workdir) (*plugin.Plugin, *bulkService) {
	const url = "https://api.example.com"
	service := &bulkService{}
	guest, err := plugin.Load(s.Context(), []byte(s.content(projectModule)), plugin.Config{
		Memory: batchGuestMemory, Timeout: waitLimit, Concurrency: 1, Logger: slog.New(slog.DiscardHandler),
		Grants: plugin.Grants{
			Config: map[string]string{"url": url}, AllowHTTP: []string{url}, Transport: service,
			AllowEmit: []string{"*.*.subscribed"}, Emitter: service,
		},
	})
	s.must(err)
	s.Cleanup(func() { _ = guest.Close() })
	return guest, service
}

// expectNoBatches checks that the project's module neither claims to handle batches nor
// needs a host that has them.
func expectNoBatches(s *workdir) {
	guest, _ := loadWithBulkService(s)
	if events, batches := guest.Handles(); !events || batches {
		s.Errorf("handles events: %v, batches: %v; want only events", events, batches)
	}
	expectNoImports(s, abi.ImportFail, abi.ImportReadyBatch)
}

// expectNoImports checks that the project's module loads on a host that lacks these imports,
// and those for timers, history and NATS.
func expectNoImports(s *workdir, unused ...abi.Import) {
	unused = append(unused, abi.ImportTimerSet, abi.ImportTimerCancel, abi.ImportHistory, abi.ImportPublish, abi.ImportCall)
	runtime := wazero.NewRuntimeWithConfig(s.Context(), wazero.NewRuntimeConfigInterpreter())
	defer runtime.Close(s.Context())
	code, err := runtime.CompileModule(s.Context(), []byte(s.content(projectModule)))
	s.must(err)
	for _, function := range code.ImportedFunctions() {
		if _, name, _ := function.Import(); slices.Contains(unused, abi.Import(name)) {
			s.Errorf("the module imports %s", name)
		}
	}
}

// The batches are the largest possible, and together exceed the instance's memory, so a
// leak or a quadratic use of memory ends in a fault.
func TestManualsBatchHandlers(t *testing.T) {
	eachLanguage(t, func(s *workdir, language *toolchain.Language) {
		fence, hasPage := pageFences[language.Name]
		if !hasPage {
			return
		}
		s.succeed("new", ".", "--lang", language.Name)
		s.write(language.Handler, s.snippets("docs/"+language.Name+".md", "Batches", fence)[0])
		s.succeed("build", ".")
		guest, service := loadWithBulkService(s)
		if events, batches := guest.Handles(); events || !batches {
			s.Errorf("handles events: %v, batches: %v; want only batches", events, batches)
		}
		if language != toolchain.TypeScript { // Its bundler keeps every method of a batch.
			expectNoImports(s)
		}

		var events []*abi.Event
		var body strings.Builder
		var emitted []string
		malformed := func(i int) bool { return i%10 == 3 }
		for i := range limit.BatchEvents {
			line := fmt.Sprintf(`{"email":"%d@example.com"}`, i)
			ev := &abi.Event{
				ID: fmt.Sprintf("%022d", i), Entity: fmt.Sprint("order.", i), Type: "order-placed", Codec: "json",
				Subject: fmt.Sprintf("$ES.orders.order.%d.order-placed", i), IdempotencyKey: fmt.Sprintf("%032x", i),
				Data: []byte(line + strings.Repeat(" ", 200)), Sequence: uint64(i + 1), Attempt: 1,
			}
			if events = append(events, ev); malformed(i) {
				ev.Data[0] = '['
				continue
			}
			body.WriteString(line + "\n")
			emitted = append(emitted, ev.Entity)
		}
		events[len(events)-1].ID = "not UTF-8: \xff"

		frameSize := len((&abi.Batch{Events: events}).AppendFrame(nil))
		for round := range batchGuestMemory/frameSize + 2 {
			*service = bulkService{}
			batch := &abi.Batch{Events: events}
			if err := guest.HandleBatch(s.Context(), batch); err != nil {
				s.Fatalf("batch %d: %v", round+1, err)
			}
			for i := range events {
				if err := batch.Err(i); malformed(i) && abi.StatusOf(err) != abi.Term || !malformed(i) && err != nil {
					s.Fatalf("batch %d, event %d: %v; malformed: %v", round+1, i, err, malformed(i))
				}
			}
			if service.body != body.String() || !slices.Equal(service.emitted, emitted) {
				s.Fatalf("batch %d sent %d bytes and emitted %d events; want the %d and %d of the valid events, in order",
					round+1, len(service.body), len(service.emitted), body.Len(), len(emitted))
			}
		}
	})
}

func TestAssemblyScriptBlamesTheRightEventOfASortedBatch(t *testing.T) {
	testbuild.Require(t)
	language, err := toolchain.Lookup("assemblyscript")
	s := workdirFor(t, language)
	s.must(err)
	s.succeed("new", ".", "--lang", language.Name)
	s.write(language.Handler, `import { Json, nak, onBatch, toBytes } from "./rita-sdk";
onBatch((batch) => {
  batch.events.reverse();
  for (let i = 0; i < batch.events.length; i++) {
    const ev = batch.events[i];
    if (ev.json().get("n").int() == 1) batch.fail(i, nak("one"));
    if (ev.type == "response") Json.parse(toBytes("{"));
    if (ev.type == "beyond") batch.fail(batch.events.length, nak("none"));
    batch.emit(i, ev.entity, "subscribed", toBytes(""));
  }
  return null;
});`)
	s.succeed("build", ".")
	guest, service := loadWithBulkService(s)

	batch := &abi.Batch{}
	for i, data := range []string{`{"n":1}`, `{"n":"never checked"}`, `{"n":2}`, `{`, `{"n":3}`, `{"n":4}`} {
		batch.Events = append(batch.Events, &abi.Event{Entity: fmt.Sprint("order.", i), Type: "t", Data: []byte(data)})
	}
	s.must(guest.HandleBatch(s.Context(), batch))
	for i, want := range []abi.Status{abi.Nak, abi.Term, abi.Ack, abi.Term, abi.Ack, abi.Ack} {
		if err := batch.Err(i); abi.StatusOf(err) != want {
			s.Errorf("event %d: %v; want %v", i, err, want)
		}
	}
	if want := []string{"order.2", "order.4", "order.5"}; !slices.Equal(service.emitted, want) {
		s.Errorf("emitted %v; want %v", service.emitted, want)
	}

	for eventType, reason := range map[string]string{"response": "did not check a JSON document's failure", "beyond": "Index out of range"} {
		err := guest.HandleBatch(s.Context(), &abi.Batch{Events: []*abi.Event{{Entity: "order.1", Type: eventType, Data: []byte("{}")}}})
		if failure := new(abi.Failure); !errors.As(err, &failure) || failure.Fault == "" || !strings.Contains(failure.Reason, reason) {
			s.Errorf("%s: %v; want a fault with %q", eventType, err, reason)
		}
	}
}
