//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/rita-host/rita-host/cmd/rita-host/e2e/internal/testbuild"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/harness"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/toolchain"
)

const tryGrants = `filters = ["order"]
allow_http = ["https://api.example.com"]
allow_emit = ["*.*.seen"]
allow_read = ["order"]
allow_call = ["stock.check"]
allow_publish = ["mail.send"]
kv = true
timers = true
secrets = { key = { env = "TRY_KEY" } }`

func (s *workdir) try(wantCode int, args ...string) (report harness.Report) {
	s.Helper()
	out, stderr := s.exec(wantCode, "", append([]string{"try", "--json"}, args...)...)
	if err := json.Unmarshal([]byte(out), &report); err != nil {
		s.Fatal(err, stderr)
	}
	return report
}

// publishTypes publishes an event of order.1 for each type, with metadata whose order a guest can see.
func (s *workdir) publishTypes(types string) {
	s.Helper()
	var file strings.Builder
	for i, eventType := range strings.Fields(types) {
		fmt.Fprintf(&file, `{"entity":"order.1","type":%q,"time":"2024-05-01T10:00:%02dZ","data":{"a":"<&>"},"meta":{"a":"1","b":"2","c":"3","d":"4","e":"5"}}`, eventType, i)
	}
	s.exec(0, file.String(), "publish", "-")
}

func differingByKind(report harness.Report) string {
	var counts []string
	for _, kind := range report.Kinds {
		if kind.Differing > 0 {
			counts = append(counts, fmt.Sprint(kind.Name, " ", kind.Differing))
		}
	}
	return strings.Join(counts, ", ")
}

func TestTryFindsEveryKindOfDifferenceAndNoOther(t *testing.T) {
	testbuild.SkipUnderRace(t)
	sized := func(size string) string {
		return strings.Replace(base, "[defaults]", "max_bytes = '"+size+"'\n[defaults]", 1)
	}
	s := newWorkdir(t, sized("10MiB")+declare("app", tryGrants)+declare("bulk", "module = 'plugins/app.wasm'", "batch = { max = 4 }", tryGrants))
	s.env = []string{"TRY_KEY=the-real-secret"}
	wasm, err := toolchain.Go.Build(t.Context(), "testdata/try", toolchain.Options{})
	s.must(err)
	s.write("plugins/app.wasm", string(wasm))
	s.write("new.wasm", s.content("plugins/app.wasm"))
	s.edit("new.wasm", "try-edition-1", "try-edition-2")
	s.publishTypes("placed crash placed status placed requests calls emits publishes timers state placed")

	same := s.try(0, "app", "plugins/app.wasm")
	expectEqual(s, "statuses", same.New.Statuses, map[string]int{"ack": 11, "nak": 1})
	expectEqual(s, "effects", same.New.Effects, map[string]int{"requests": 11, "calls": 11, "emits": 11, "publishes": 11, "timers": 11, "state": 22})

	// After the fault at sequence 4, the new module lacks one write, which later events would show.
	expectEqual(s, "kinds", differingByKind(s.try(1, "app", "new.wasm", "--limit", "4")), "status 1, requests 1, calls 1, emits 1, publishes 1, timers 1, state 1")
	report := s.try(1, "app", "new.wasm", "--from", "5", "--cases", "cases.json")
	expectEqual(s, "kinds", differingByKind(report), "requests 1, calls 1, emits 1, publishes 1, timers 1, state 1")
	expectEqual(s, "counts", []int{report.Events, report.Differing, report.Cases}, []int{8, 6, 6})
	s.contains(report.Kinds[1].Examples[0].Changes[0].New, "/2?seen=1&past=5&key=placeholder-key")
	s.contains(s.content("cases.json"), "2024-05-01T10:00:05Z 20.0")
	s.contains(s.succeed("test", "plugins/app.wasm", "cases.json", "--reactor", "app", "--placeholders"), "6 passed")
	out, _ := s.exec(1, "", "test", "new.wasm", "cases.json", "--reactor", "app", "--placeholders")
	s.contains(out, "0 passed, 6 failed")

	// The first batch is split until the crash is alone.
	report = s.try(1, "bulk", "new.wasm", "--cases", "batches.json")
	expectEqual(s, "batches", fmt.Sprint(differingByKind(report), report.Calls, report.New.Statuses), "emits 17 map[ack:11 nak:1]")
	s.succeed("test", "plugins/app.wasm", "batches.json", "--reactor", "bulk", "--placeholders")
	s.fail("test", "new.wasm", "batches.json", "--reactor", "bulk", "--placeholders")

	s.write("replies.json", s.snippets("docs/testing.md", "Rules for replies", "json")[0])
	s.contains(s.succeed("try", "app", "new.wasm", "--limit", "1", "--replies", "replies.json"), "ack 1", "no difference in 1 event")
	s.exec(0, `{"entity":"order.1","type":"t","expect":{"publishes":[{"data":{"left":3}}]}}
		{"entity":"order.1","type":"t","http":[{"status":503}],"expect":{"status":"nak"}}
		{"entity":"order.1","type":"requests","expect":{"status":"term"}}`,
		"test", "plugins/app.wasm", "-", "--reactor", "app", "--replies", "replies.json")

	// A host creates the state, with a module that makes no request.
	s.write("host.toml", base+declare("app", "kv = true", "module = 'ack.wasm'"))
	s.write("ack.wasm", s.guest("ack"))
	p := s.start()
	p.awaitNth(12, "ack")
	state := p.stateBucket()
	_, err = p.jetStream().Publish(t.Context(), "$KV."+state+"._._c2Vlbg", []byte("1234567"))
	s.must(err)
	s.write("try.toml", sized("50MiB")+declare("app", tryGrants))
	s.publishTypes("once")
	p.awaitNth(13, "ack")
	before := p.storedSummary()
	report = s.try(1, "app", "new.wasm", "-c", "try.toml", "--from", "5", "--limit", "2", "--secret", "key=given")
	s.contains(report.Kinds[1].Examples[0].Changes[0].New, "/2?seen=8&past=5&key=***")
	_, stderr := s.exec(0, "", "try", "app", "new.wasm", "-c", "try.toml", "--from", "13")
	s.contains(stderr, "add --empty-state")
	expectEqual(s, "with no state", differingByKind(s.try(1, "app", "new.wasm", "-c", "try.toml", "--from", "13", "--empty-state")), "requests 1")
	s.succeed("events", "-c", "try.toml")
	s.succeed("state", "list", "app", "-c", "try.toml")
	expectEqual(s, "the server", p.storedSummary(), before)
}

func (p *process) stateBucket() string {
	for name := range p.jetStream().KeyValueStoreNames(p.Context()).Name() {
		if strings.Contains(name, "state") {
			return name
		}
	}
	p.Fatal("there is no state")
	return ""
}

// storedSummary returns the last sequence, the counts and the size limit of each stream.
func (p *process) storedSummary() map[string]string {
	summary := map[string]string{}
	streams := p.jetStream().ListStreams(p.Context())
	for info := range streams.Info() {
		summary[info.Config.Name] = fmt.Sprint(info.State.LastSeq, info.State.Msgs, info.State.Consumers, info.Config.MaxBytes)
	}
	p.must(streams.Err())
	return summary
}

func TestTryRepeatsATypeScriptModule(t *testing.T) {
	s := typeScriptFrom(t, "cmd/rita-host/e2e/testdata/typescript-try")
	s.write("host.toml", base+declare("app", fmt.Sprintf("module = %q", projectModule), `allow_http = ["https://api.example.com"]`))
	s.write("ack.wasm", s.guest("ack"))
	s.publishTypes("placed placed crash placed placed")
	expectEqual(s, "requests", s.try(0, "app", projectModule).New.Effects["requests"], 4)
	s.try(1, "app", "ack.wasm", "--cases", "cases.json")
	s.contains(s.content("cases.json"), `"body":"2024-05-01T10:00:05.000Z `, `"fault":"memory"`)
	s.contains(s.succeed("test", projectModule, "cases.json"), "5 passed")
}

func TestTryGatesADeploy(t *testing.T) {
	s := newWorkdir(t, base+declare("notifier"))
	s.write("plugins/notifier.wasm", s.guest("ack"))
	s.write("new.wasm", s.guest("term"))
	s.contains(s.fail("try", "notifier", "new.wasm"), "does not exist on the server yet")
	s.succeed("reactor", "list")
	s.contains(s.fail("try", "notifier", "new.wasm"), "no events to try")
	s.publish("order.1001")
	_, stderr := s.exec(0, "", "events")
	s.contains(stderr, "has no consumer yet")
	scripts := s.snippets("docs/try.md", "Trying a change", "sh")
	s.contains(s.shell(strings.TrimSpace(scripts[0])+" || true"), s.snippets("docs/try.md", "Trying a change", "text")[0])
	s.contains(s.succeed("history", "notifier"), "nothing has been deployed")
	s.contains(s.shell(s.snippets("docs/try.md", "From a difference to a test", "sh")[0]), "1 passed")

	s.write("bad.json", `{"http": [{"url": "example.com"}]}`)
	s.write("batch.wasm", s.guest("batch"))
	for args, want := range map[string]string{
		"new.wasm --cases differing.json": "exists",
		"new.wasm --from 2":               "start earlier",
		"new.wasm --from 1 --since 1h":    "keep one",
		"new.wasm --dead-letters":         "no dead letters to try",
		"new.wasm --replies bad.json":     "can match no whole URL",
		"batch.wasm":                      "handles only batches",
		"missing.wasm":                    "there is no module",
	} {
		s.contains(s.fail(append([]string{"try", "notifier"}, strings.Fields(args)...)...), want)
	}

	p := s.start()
	p.await("ack")
	s.succeed("deploy", "notifier", "new.wasm")
	s.publish("order.1002")
	s.awaitDeadLetters("notifier", 1)
	report := s.try(1, "notifier", "plugins/notifier.wasm", "--dead-letters", "--cases", "letters.json")
	expectEqual(s, "the dead letters", fmt.Sprint(report.Active.Module, report.Active.Statuses, report.New.Statuses), "version 1map[term:1] map[ack:1]")
	s.contains(s.content("letters.json"), `"idempotency_key":"`)
	s.succeed("test", "new.wasm", "letters.json", "--reactor", "notifier")
}

// A dead letter has the event as a host delivered it.
func TestTryDeliversWhatAHostDelivers(t *testing.T) {
	t.Parallel()
	expectSameEvent := func(s *workdir, reactor string) {
		s.write("plugins/"+reactor+".wasm", s.guest("term"))
		s.write("new.wasm", s.guest("ack"))
		s.start().await("term")
		s.awaitDeadLetters(reactor, 1)
		s.try(1, reactor, "new.wasm", "--cases", "stored.json")
		s.try(1, reactor, "new.wasm", "--cases", "letters.json", "--dead-letters")
		expectEqual(s, "the cases", s.content("stored.json"), s.content("letters.json"))
		s.succeed("test", "plugins/"+reactor+".wasm", "stored.json")
	}
	t.Run("tenants", func(t *testing.T) {
		s := newWorkdir(t, strings.Replace(base, "[defaults]", "tenancy = true\n[defaults]", 1)+declare("mail", `tenant = "acme"`, `filters = ["order"]`))
		s.exec(0, `{"entity":"order.1","type":"t","tenant":"acme"} {"entity":"order.1","type":"t","tenant":"other"} {"entity":"user.1","type":"t","tenant":"acme"}`, "publish", "-")
		expectSameEvent(s, "mail")
	})
	t.Run("CloudEvents", func(t *testing.T) {
		s, _ := newCloudWorkdir(t, "orders.>")
		s.write("shipped.json", s.snippets("docs/events.md", "CloudEvents files", "json")[0])
		s.shell(s.snippets("docs/events.md", "CloudEvents files", "sh")[0])
		expectSameEvent(s, "shipping-notifier")
	})
}
