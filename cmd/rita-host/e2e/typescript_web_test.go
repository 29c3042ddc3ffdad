//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
)

const stripeKey = "key-of-the-host"

// The steps share one guest and one host, so that the packages are built and compiled once.
func TestTypeScriptWebAPIsAndPackages(t *testing.T) {
	s := typeScriptWorkdir(t)
	mock := newWebMock(s)
	writeWebProject(s, mock.origin)
	s.succeed("build", ".")
	s.runPackage("tsc")
	p := s.start()

	expectSameResultsAsNode(p, mock)
	expectStatedLimits(p, mock)
	expectStripeRetries(p, mock)
	expectPackagesWork(p)
	expectFailuresGiveReasons(p)
	p.stop()
}

// writeWebProject adds the manual's handler and reactor for Stripe to the guest, and points them at the mock.
func writeWebProject(s *workdir, origin string) {
	s.succeed("new", ".", "--lang", "typescript")
	s.must(os.Remove(s.path("handler.ts")))
	s.must(os.CopyFS(s.dir, os.DirFS("testdata/typescript-web")))
	address, err := url.Parse(origin)
	s.must(err)
	s.write("manual.ts", s.snippets("docs/typescript.md", "Packages", "ts")[0])
	s.edit("manual.ts", `"attached-by-the-host"`, fmt.Sprintf(`"attached-by-the-host", { host: %q, port: %s, protocol: "http" }`, address.Hostname(), address.Port()))
	s.write("handler.ts", s.content("handler.ts")+`import "./manual.ts";`)
	reactor := strings.ReplaceAll(s.snippets("docs/typescript.md", "Packages", "toml")[0], "https://api.stripe.com", origin)
	s.write("host.toml", fmt.Sprintf("%s%s\nmodule = 'web.wasm'\ntimeout = '1m'\nmax_deliver = 1\nconfig = { origin = %q }\n", base, reactor, origin))
	s.env = append(s.env, "STRIPE_KEY="+stripeKey)
}

// runPackage runs a program of the npm packages in the workdir.
func (s *workdir) runPackage(name string, args ...string) {
	s.Helper()
	cmd := exec.CommandContext(s.Context(), s.path("../node_modules/.bin/"+name), args...)
	cmd.Dir = s.dir
	if output, err := cmd.CombinedOutput(); err != nil {
		s.Fatalf("%s: %v\n%s", name, err, output)
	}
}

// deliverOnce publishes the only event of a type, and returns the reason of its failure, or "".
func (p *process) deliverOnce(eventType, data string) (reason string) {
	p.Helper()
	entity := "order." + eventType + "-1"
	p.succeed("publish", "--entity", entity, "--type", eventType, "--data", data)
	return p.await("", "entity", entity)["reason"]
}

func (p *process) expectAck(eventType, data string) {
	p.Helper()
	if reason := p.deliverOnce(eventType, data); reason != "" {
		p.Fatalf("%s failed: %s", eventType, reason)
	}
}

func expectSameResultsAsNode(p *process, mock *webMock) {
	p.runPackage("esbuild", "node.js", "--bundle", "--format=esm", "--outfile=node.mjs")
	var inNode, inSandbox map[string]string
	p.must(json.Unmarshal([]byte(p.shell("node --no-warnings node.mjs "+mock.origin)), &inNode))
	p.expectAck("checks", "{}")
	p.must(json.Unmarshal([]byte(<-mock.reports), &inSandbox))
	if len(inNode) == 0 {
		p.Error("no check ran")
	}
	for name, want := range inNode {
		if got := inSandbox[name]; got != want || strings.HasPrefix(got, "failed") {
			p.Errorf("%s:\nsandbox: %s\n   Node: %s", name, got, want)
		}
	}
}

func expectStatedLimits(p *process, mock *webMock) {
	p.expectAck("limits", "{}")
	expectEqual(p.workdir, "the limits", <-mock.reports, `{"missing":[],"unsupported":["threw NotSupportedError"],`+
		`"latin1":["threw RangeError"],"redirected":[200,"/status/307",""],"discarded":[200,""],"denied":"denied","userAgent":"rita-host"}`)
}

func expectStripeRetries(p *process, mock *webMock) {
	p.expectAck("stripe", "{}")
	p.await("stripe made pi_1 and verified evt_1")
	if len(mock.payments) != 2 {
		p.Fatalf("stripe sent %d requests, want one that got a 500 and its retry", len(mock.payments))
	}
	first := <-mock.payments
	p.contains(first.idempotencyKey, "stripe-node-retry-")
	expectEqual(p.workdir, "the request", first, payment{"Bearer " + stripeKey, first.idempotencyKey, "amount=1950&currency=eur&metadata%5Border%5D=order.stripe-1"})
	expectEqual(p.workdir, "the retry", <-mock.payments, first)

	p.expectAck("order-placed", `{"cents":700}`)
	manual := <-mock.payments
	expectEqual(p.workdir, "the manual's request", manual, payment{"Bearer " + stripeKey, manual.idempotencyKey, "amount=700&currency=eur"})
	expectEqual(p.workdir, "the length of the event's idempotency key", len(manual.idempotencyKey), 32)
}

func expectPackagesWork(p *process) {
	for name, want := range map[string]string{
		"zod":   "zod read 1950 and refused email, shop",
		"jose":  "jose verified HS256 RS256 ES256 A256GCM, and gave ERR_JWS_SIGNATURE_VERIFICATION_FAILED",
		"ky":    `ky sent PUT q=x+y {"a":1}, and gave HTTPError`,
		"axios": `axios sent POST q=x+y {"a":1}, and gave 404`,
	} {
		p.expectAck(name, `{"email":"ada@example.com","shop":"https://example.com","cents":1950}`)
		expectEqual(p.workdir, "the log line", p.await(name + " ")["msg"], want)
	}
}

func expectFailuresGiveReasons(p *process) {
	for eventType, reason := range map[string]string{
		"denied":       "allow_http",
		"axios-denied": "allow_http",
		"forgotten":    "a promise that nothing awaited was rejected: fetch failed: ",
		"listener":     "the listener broke",
	} {
		p.contains(p.deliverOnce(eventType, "{}"), reason)
	}
	p.expectCount(1, "uncaught TypeError", "guest", "handler.ts:")
}
