//go:build unix

package e2e

import (
	"strings"
	"testing"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/harness"
)

const timerCaseReactors = `
[[store]]
name = "orders"
[[store]]
name = "plain"
stream = "PLAIN"
entity_token = 2
[defaults]
max_deliver = 1
timers = true
allow_publish = ["mail.>"]
allow_call = ["prices.*"]
[[reactor]]
name = "guest"
store = "orders"
kv = true
secrets = { key = { env = "KEY" } }
[[reactor]]
name = "batched"
store = "plain"
batch = { max = 10 }
allow_read = ["cart.*.added"]
`

// The conformance cases show that these expectations can pass.
func TestCasesWithTimersHistoryAndMessages(t *testing.T) {
	s := newWorkdir(t, timerCaseReactors)
	s.env = []string{"KEY=hunter2-hunter2"}
	s.buildModule("./testdata/conformance/go", "plugins/guest.wasm")
	const (
		on      = `"entity":"order.1","time":"2026-01-31T12:00:00Z","type":`
		set     = on + `"timer","data":{"key":"k","value":"nak","after_s":60}`
		publish = on + `"publish","data":{"key":"mail.a","value":"hunter2-hunter2\u001b[2J"}`
		call    = on + `"call","data":{"key":"prices.a","value":"1"}`
	)
	cases := []struct{ keys, differences string }{
		{set + `,"expect":{"timers":[]}`, "timers: 1 (set k) / 0"},
		{set + `,"expect":{"timers":[{"cancelled":true}]}`, "timers[0].cancelled: false / true"},
		{set + `,"expect":{"timers":[{"key":"x","time":"2026-01-31T12:00:00Z","type":"t","after":"1h"}]}`,
			`timers[0].key: "k" / "x"; timers[0].time: 2026-01-31T12:01:00Z / 2026-01-31T12:00:00Z; timers[0].type: "nak" / "t"; timers[0].after: 1m0s / 1h0m0s`},
		{`"wait":"59s","expect":{"fired":[{}]}`, "fired: 0 / 1"},
		{set + `,"wait":"1s"`, "fired[0].status: nak / ack"},
		{`"wait":"1m","expect":{"fired":[{"status":"nak","reason":"busy"}]}`, `fired[0].reason: "try again" / one that contains "busy"`},
		{publish + `,"expect":{"publishes":[{"subject":"mail.b","headers":{"X-Tag":"a","x-tag":[]},"text":""}]}`,
			`publishes[0].subject: "mail.a" / "mail.b"; publishes[0].headers.X-Tag: "a", "b" / "a"; publishes[0].text: "***\x1b[2J" / ""`},
		{call + `,"calls":[{}],"expect":{"calls":[{"data":2}]}`, "calls[0].data: 1 / 2"},
		{call + `,"calls":[{"subject":"prices.b"}],"expect":{"status":"nak"}`,
			`calls: prices.a / no call without a reply; add one such as "calls": [{"data": {}}]; calls[0]: no call / a call prices.b that uses this reply`},
		{on + `"ack","history":[{"entity":"order.1","type":"t"}]`, "history: history is not granted / allow_read for the reactor in host.toml"},
		{on + `"state","tenant":"acme","data":{"op":"put","key":"k","value":"v","ttl_ms":2000}`, ""},
		{`"wait":"1s","tenant":"acme","expect":{"state":{"k":"v"}}`, ""},
		{`"wait":"1s","tenant":"acme","expect":{"state":{"k":null}}`, ""},
		{on + `"timer","data":{"key":"loop","value":"timer"}`, ""},
		{`"wait":"0s"`, "wait: 10000 timers have fired and more are due; move time in shorter steps, or look for a timer that sets itself with no wait / at most 10000 timers in one wait"},
	}
	var file string
	for _, c := range cases {
		file += "{" + c.keys + "}\n"
	}
	results := s.runCases(1, file, "plugins/guest.wasm")
	expectEqual(s, "results", len(results), len(cases))
	for i, result := range results {
		var found []string
		for _, d := range result.Differences {
			found = append(found, d.Path+": "+d.Got+" / "+d.Want)
		}
		expectEqual(s, cases[i].keys, strings.Join(found, "; "), cases[i].differences)
	}
	timer := harness.TimerResult{Key: "k", Time: "2026-01-31T12:01:00Z", Entity: "order.1", Type: "nak"}
	expectEqual(s, "fired", results[5].Fired, []harness.FiredResult{{TimerResult: timer, EventResult: harness.EventResult{Status: "nak", Reason: "try again"}}})
	timer.After = "1m0s"
	expectEqual(s, "timers", results[0].Timers, []harness.TimerResult{timer})
	expectEqual(s, "published", results[6].Publishes[0].Text, "***\x1b[2J")
	expectEqual(s, "calls", results[7].Calls, []harness.MessageResult{{Subject: "prices.a", Headers: map[string][]string{"X-Tag": {"a", "b"}}, Text: "1"}})

	out, _ := s.exec(1, file, "test", "plugins/guest.wasm", "-")
	s.contains(out, "fired timer k: nak (try again)\n", "published mail.a: ***", "called prices.a: 1\n", "and 19980 more")
	s.expectPrintable(out)

	// On a plain stream, a timer fires as a batch of one and reads the history of its entity's token.
	s.runCases(0, `{"entity":"7","type":"timer","data":{"key":"k","value":"history","entity":"7","after_s":1},"history":[
		{"entity":"7","type":"cart.added","id":"a"},{"entity":"8","type":"cart.added"},{"entity":"7","type":"cart.paid"}]}
		{"wait":"1s","expect":{"fired":[{"entity":"7"}],"logs":["batch events=1",{"message":"history","attrs":{"count":"1","last":"a"}}]}}`,
		"plugins/guest.wasm", "--reactor", "batched")
}
