package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/internal/inmem"
)

// The relay guest passes the event's data to the import that its first byte selects.
const (
	stateGetImport = 3
	statePutImport = 4
)

func trialOf(t *testing.T, guest string, state StateReader) *Trial {
	wasm, err := os.ReadFile("../../../../testdata/wat/" + guest + ".wasm")
	if err != nil {
		t.Fatal(err)
	}
	module := Module{guest, wasm}
	trial, err := NewTrial(t.Context(), TrialConfig{Active: module, New: module, Reactor: config.Reactor{Grants: config.Grants{KV: true}}, State: state})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = trial.Close() })
	return trial
}

func relayed(which byte, w abi.Write) *abi.Event {
	return &abi.Event{Time: time.Unix(1000, 0), Data: w.AppendFrame([]byte{which})}
}

type brokenState struct{}

func (brokenState) Get(context.Context, string, string) (abi.Entry, error) {
	return abi.Entry{}, os.ErrClosed
}

func TestTrialEndsWhenTheServerFails(t *testing.T) {
	err := trialOf(t, "relay", brokenState{}).Add(t.Context(), relayed(stateGetImport, abi.Write{Key: "k"}))
	if !errors.Is(err, os.ErrClosed) {
		t.Errorf("got %v", err)
	}
}

func TestTrialKeepsABoundedAmountOfState(t *testing.T) {
	trial, value := trialOf(t, "relay", nil), make([]byte, 32<<10)
	writes := 2 * keptStateSize / len(value)
	for i := range writes {
		if err := trial.Add(t.Context(), relayed(statePutImport, abi.Write{Key: fmt.Sprint(i), Value: value})); err != nil {
			t.Fatal(err)
		}
	}
	state := &trial.changed.state
	if kept := (len(state.recent) + len(state.older)) * len(value); kept > keptStateSize || kept < keptStateSize/3 {
		t.Errorf("it keeps %d bytes", kept)
	}
	if report := trial.Report(); !report.ForgotState || report.Differing != 0 || report.New.Effects["state"] != writes {
		t.Errorf("got %+v", report)
	}
}

func TestTrialStateLiesOverThatOfTheServer(t *testing.T) {
	ctx, stored := t.Context(), inmem.NewState(0, "")
	revision, _ := stored.Put(ctx, "", abi.Write{Key: "k", Value: []byte("stored")})
	server := &serverReads{state: stored}
	state := trialState{server: server, recent: map[stateKey]stateValue{}}
	beginAt := func(second int) {
		if state.call != nil {
			state.commit(state.call.writes)
		}
		server.begin(ctx)
		state.begin(&record{writes: map[stateKey]stateValue{}}, time.Unix(int64(second), 0), second)
	}
	expect := func(want string) {
		t.Helper()
		if entry, err := state.Get(ctx, "", "k"); string(entry.Value) != want || errors.Is(err, abi.CodeNotFound) != (want == "") {
			t.Errorf("got %q and %v, want %q", entry.Value, err, want)
		}
	}
	beginAt(1)
	expect("stored")
	write := abi.Write{Key: "k", Value: []byte("own"), TTL: 5 * time.Second, Conditional: true, Revision: revision}
	if _, err := state.Put(ctx, "", write); err != nil {
		t.Fatal(err)
	}
	if _, err := state.Put(ctx, "", write); !errors.Is(err, abi.CodeConflict) {
		t.Errorf("a stale revision gave %v", err)
	}
	beginAt(5)
	expect("own")
	beginAt(6)
	expect("")
	if got := stored.Values("")["k"]; got != "stored" {
		t.Errorf("the server has %q", got)
	}
}

func TestBadRulesAreRefused(t *testing.T) {
	for file, want := range map[string]string{
		``:                              "no rules",
		`{"http": []}`:                  "no rules",
		`[{"url": "*"}]`:                "looks like",
		`{"http": [{}]} {"http": [{}]}`: "second object",
		`{"http": [{"staus": 200}]}`:    `"status"`,
	} {
		if _, err := ReadRules(strings.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", file, err, want)
		}
	}
}
