package plugin

import (
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/native"
)

// relayed lists the imports in the order of relay.wat's table.
var relayed = []abi.Import{
	abi.ImportHTTP, abi.ImportConfig, abi.ImportSecret, abi.ImportStateGet, abi.ImportStatePut, abi.ImportStateDelete, abi.ImportEmit,
	abi.ImportTimerSet, abi.ImportTimerCancel, abi.ImportHistory, abi.ImportPublish, abi.ImportCall,
}

type request interface{ AppendFrame([]byte) []byte }

func relayEvent(name abi.Import, req request) *abi.Event {
	ev := *testEvent
	ev.Tenant, ev.Data = "acme", req.AppendFrame([]byte{byte(slices.Index(relayed, name))})
	return &ev
}

// relay is a Wasm guest that makes one call for each delivery.
type relay struct {
	*Plugin
	t    *testing.T
	logs *logRecorder
}

func loadRelay(t *testing.T, grants Grants) relay {
	t.Helper()
	p, logs := load(t, "relay", Config{Grants: grants, Timeout: testTimeout})
	return relay{p, t, logs}
}

func (r relay) call(name abi.Import, req request) ([]byte, error) {
	r.t.Helper()
	if err := r.Handle(r.t.Context(), relayEvent(name, req)); err != nil {
		r.t.Fatalf("%s: %v", name, err)
	}
	memory := r.pool.idle[0].(*instance).module.Memory()
	head, _ := memory.Read(0, 8)
	pending, _ := memory.Read(8, binary.LittleEndian.Uint32(head[4:]))
	if result := int32(binary.LittleEndian.Uint32(head)); result < 0 {
		return nil, &abi.ImportError{Code: abi.Code(result), Message: string(pending)}
	} else if int(result) != len(pending) {
		r.t.Errorf("%s returned %d for a reply of %d bytes", name, result, len(pending))
	}
	return slices.Clone(pending), nil
}

func (r relay) must(name abi.Import, req request) []byte {
	r.t.Helper()
	reply, err := r.call(name, req)
	if err != nil {
		r.t.Fatalf("%s: %v", name, err)
	}
	return reply
}

func (r relay) wantError(name abi.Import, req request, code abi.Code, text string) {
	r.t.Helper()
	_, err := r.call(name, req)
	wantCode(r.t, err, code, text)
}

func wantCode(t *testing.T, err error, code abi.Code, text string) {
	t.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v; want %v with %q", err, code, text)
	}
}

func loadNative(t *testing.T, cfg Config, guest func(host native.Imports) abi.Status) (*Plugin, *logRecorder) {
	t.Helper()
	logs := newLogRecorder()
	cfg.Logger = slog.New(logs)
	p, err := Native(func(_ context.Context, host native.Imports, _ []byte) abi.Status { return guest(host) }, cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { closePlugin(t, p) })
	return p, logs
}
