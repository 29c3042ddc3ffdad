package verdict

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/rita-host/rita-host/host"
)

func TestOf(t *testing.T) {
	now := time.Now()
	type status = host.ReactorStatus
	const info, letters = "reactor info mail --store orders", "dlq list mail --store orders"
	for name, c := range map[string]struct {
		change func(*Facts, *status)
		state  State
		// says is a part of the reason, detail and command. It is empty if no one need look.
		says string
	}{
		"idle":           {func(*Facts, *status) {}, OK, ""},
		"busy":           {func(f *Facts, s *status) { s.Pending, f.Oldest = 9000, now.Add(-behindAfter+1) }, OK, ""},
		"two failures":   {func(f *Facts, _ *status) { f.Streak = 2 }, OK, ""},
		"naks all":       {func(f *Facts, s *status) { f.Streak, f.StreakReason, s.Retrying = 3, "503", 3 }, Failing, "3 attempts all failed|503|rita-host " + info},
		"terms all":      {func(f *Facts, s *status) { f.Streak, s.DeadLetters, f.DeadLetterTime = 500, 500, now }, Failing, letters},
		"keeps no terms": {func(f *Facts, _ *status) { f.Streak = 500 }, Failing, info},
		"no module":      {func(f *Facts, _ *status) { f.LoadError, f.Unserved = "no handle", true }, Failed, "no handle|rita-host check"},
		"no durable":     {func(f *Facts, _ *status) { f.Status, f.LoadError, f.ReadError = nil, "no handle", "not found" }, Failed, "no handle"},
		"stalled":        {func(f *Facts, _ *status) { f.Stalled = "disk full" }, Blocked, "disk full"},
		"full window":    {func(f *Facts, s *status) { f.WindowFull, f.RetryReason, s.Pending = true, "503", 7 }, Blocked, "backlog of 7|503"},
		"breaker": {func(f *Facts, s *status) {
			f.Streak, s.Breaker = 9, &host.OpenBreaker{Since: now.Add(-3 * time.Hour), Reason: "503"}
		}, Breaker, "3 h ago, so events wait|503"},
		"unbound":          {func(f *Facts, s *status) { f.Unserved, s.Bindings, s.Pending, s.Redrives = true, nil, 2, 1 }, Unbound, "3 events"},
		"another tool's":   {func(f *Facts, s *status) { f.WindowFull, s.Bindings, s.Retrying = true, nil, 1 }, OK, ""},
		"behind":           {func(f *Facts, _ *status) { f.Oldest = now.Add(-behindAfter) }, Behind, "5 min old"},
		"paused and idle":  {func(f *Facts, s *status) { f.Streak, s.Paused, s.Problems = 9, true, []string{"it is paused"} }, Paused, ""},
		"paused, backlog":  {func(f *Facts, s *status) { s.Paused, s.Pending, f.Oldest = true, 1, now.Add(-time.Hour) }, Paused, "reactor resume mail"},
		"new dead letter":  {func(f *Facts, s *status) { s.DeadLetters, f.DeadLetterTime = 4, now.Add(time.Second) }, DeadLetters, "4 dead letters, the newest from 0 s ago"},
		"old dead letters": {func(f *Facts, s *status) { s.DeadLetters, f.DeadLetterTime = 4, now.Add(-newFor) }, OK, ""},
		"retrying":         {func(f *Facts, s *status) { s.Retrying, f.RetryReason = 1, "503" }, Retrying, "503"},
		"recovered":        {func(f *Facts, _ *status) { f.RetryReason = "503" }, OK, ""},
		"outdated":         {func(f *Facts, _ *status) { f.Warning = "not applied" }, Warning, "not applied"},
		"retention":        {func(_ *Facts, s *status) { s.Problems = []string{"may be lost"} }, Warning, "may be lost"},
		"unreadable":       {func(f *Facts, _ *status) { f.Status, f.ReadError = nil, "timeout" }, Unknown, "timeout"},
		"not read yet":     {func(f *Facts, _ *status) { f.Status = nil }, Unknown, ""},
	} {
		f := Facts{Status: &status{Bindings: []host.Binding{{Host: "a"}}}}
		c.change(&f, f.Status)
		v := Of(Target{Reactor: "mail", Store: "orders"}, f, now)
		if v.State != c.state || v.State.Rank() < 0 || v.Attention != (c.says != "") || !strings.Contains(v.Reason+"|"+v.Detail+"|"+v.Command, c.says) {
			t.Errorf("%s: got %+v, want %s with %q", name, v, c.state, c.says)
		}
	}
}

func TestAShellReadsACommandAsItsWords(t *testing.T) {
	bash, err := exec.LookPath("bash")
	if err != nil {
		t.Skip("no bash")
	}
	for _, name := range []string{"mail", "it's", "$HOME`x`;&!#~\"", "a b", "{a,b}", "نامه\u200cها", "a\u202e1", "-x"} {
		want := "dlq|show|" + name + "|7|--store|orders|--config|my host.toml|"
		if name == "-x" {
			want = "dlq|show|--store|orders|--config|my host.toml|--|-x|7|"
		}
		command := Target{name, "orders", "my host.toml"}.Command("dlq", "show", "7")
		got, err := exec.CommandContext(t.Context(), bash, "-c", "printf '%s|' "+strings.TrimPrefix(command, "rita-host")).Output()
		if err != nil || string(got) != want || strings.Contains(command, "\u202e") {
			t.Errorf("%s gives %q, %v", command, got, err)
		}
	}
}
