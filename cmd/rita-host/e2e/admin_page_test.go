//go:build unix

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/cli"
)

// tab is a page in headless Chromium.
type tab struct {
	*workdir
	ctx context.Context

	mu                 sync.Mutex
	requests, messages []string
}

func (s *workdir) openTab(chromium string) *tab {
	s.Helper()
	opts := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(chromium), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, cancel := context.WithTimeout(context.Background(), 2*waitLimit)
	s.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, opts...)
	s.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	s.Cleanup(cancel)

	b := &tab{workdir: s, ctx: ctx}
	note := func(list *[]string, text string) {
		b.mu.Lock()
		defer b.mu.Unlock()
		*list = append(*list, text)
	}
	s.must(chromedp.Listen(ctx, func(ev any) {
		if sent, ok := ev.(*network.EventRequestWillBeSent); ok {
			note(&b.requests, sent.Request.URL)
		}
	}))
	console := chromedp.Console(ctx)
	go func() {
		for message, err := range console {
			if err != nil {
				return
			}
			note(&b.messages, message.String())
		}
	}()
	return b
}

func (b *tab) seen() (requests, messages []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.requests), slices.Clone(b.messages)
}

func evaluate[T any](b *tab, script string) T {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script))
	b.must(err)
	return value
}

// text returns the text of each matching element on its own line.
func (b *tab) text(selector string) string {
	b.Helper()
	return evaluate[string](b, fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.textContent).join("\n")`, selector))
}

func (b *tab) awaitText(selector, part string) {
	b.Helper()
	b.eventually(fmt.Sprintf("%q in %s", part, selector), func() bool { return strings.Contains(b.text(selector), part) })
}

func (b *tab) expectFitsWidth(width int64) {
	b.Helper()
	b.must(chromedp.Do(b.ctx, chromedp.EmulateViewport(width, 700)))
	// Cards clip their content, so the page's own width is not enough. Collapsed
	// elements keep the layout of an earlier width, so they are skipped.
	const tooWide = `[document.documentElement, ...document.querySelectorAll(".panel, article, .note, .reason")]
		.filter(e => e.checkVisibility() && e.scrollWidth > e.clientWidth).map(e => e.tagName + " " + e.textContent.slice(0, 40)).join()`
	expectEqual(b.workdir, fmt.Sprint("wider than a screen of ", width), evaluate[string](b, tooWide), "")
}

// show sets the colour scheme and width, checks that the page fits, and returns the page's
// brightness from 0 to 255. With RITA_TEST_SCREENSHOTS it saves a picture there.
func (b *tab) show(scheme string, width int64) (brightness int) {
	b.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia,
		emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	b.must(err)
	b.expectFitsWidth(width)
	if dir := os.Getenv("RITA_TEST_SCREENSHOTS"); dir != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		b.must(err)
		b.must(os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%s-%d.png", b.text("#status"), scheme, width)), picture, 0o644))
	}
	return evaluate[int](b, `+getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]`)
}

const (
	markup = `<img src="/injected.png" onerror="document.title='injected'"><script>document.title='injected'</script>&amp;`
	// An entity has no space and no >.
	markupEntity = `order.<i/class="injected"&lt;`

	persian = "سفارش\u200cها پیدا نمی\u200cشود 👩\u200d💻"
)

// rowOf returns the selector of a reactor's row, which it opens by its link.
func (b *tab) rowOf(name string) string {
	b.Helper()
	evaluate[string](b, fmt.Sprintf(`for (const row of document.querySelectorAll("#reactors > [open]")) row.open = false;
		location.hash = encodeURIComponent(%q)`, "orders/"+name))
	b.awaitText("#reactors > [open] > summary", name)
	return "#reactors > [open] "
}

func (b *tab) click(selector string) {
	b.Helper()
	evaluate[bool](b, fmt.Sprintf(`document.querySelector(%q).click(), true`, selector))
}

func (b *tab) fill(selector, value string) {
	b.Helper()
	evaluate[bool](b, fmt.Sprintf(`Object.assign(document.querySelector(%q), {value: %q}).dispatchEvent(new Event("input"))`, selector, value))
}

// The steps share one browser, which is slow to start.
func TestStatusPage(t *testing.T) {
	chromium := needTool(t, "chromium", "chromium-browser", "google-chrome")
	rest := declare("mail") + declare("pay's", "module = 'plugins/pay.wasm'", fmt.Sprintf("description = %q", markup))
	const start = base + adminTable + "token = { file = 'token' }\n"
	broken := "<b" + strings.Repeat("roken", 20)
	all := start + declare(broken, "module = 'broken.wasm'") + rest + declare("stuck") + declare("naks", "max_ack_pending = 9")
	s := newWorkdir(t, all)
	s.write("token", secret)
	s.write("broken.wasm", s.guest("no-handle"))
	for name, guest := range map[string]string{"mail": "ack", "pay": "explain-data", "stuck": "trap", "naks": "nak"} {
		s.write("plugins/"+name+".wasm", s.guest(guest))
	}
	h := s.start().withAdmin()
	b := s.openTab(chromium)
	s.must(chromedp.Do(b.ctx, chromedp.Navigate(strings.Replace(h.url, "//", "//ada:"+secret+"@", 1))))

	b.awaitText("#status", "1 needs attention")
	s.contains(b.text("#items li"), "failed", broken, "broken.wasm", "handle", "rita-host check")
	expectRates(b)
	expectUntrustedTextIsEscaped(b, h)
	s.succeed("reactor", "create", "audit")
	s.publishOrders(220)
	expectVerdicts(b, broken)
	expectDeadLetters(b)
	light, dark := b.show("light", 1200), b.show("dark", 1200)
	if light < 200 || dark > 55 {
		t.Errorf("the page's brightness is %d in light and %d in dark", light, dark)
	}
	b.expectFitsWidth(700)
	b.show("light", 320)
	b.show("dark", 390)

	s.replace("plugins/pay.wasm", s.guest("ack"))
	s.replace("host.toml", all+"nonsense = 1\n")
	b.awaitText("#items", "nonsense")
	b.awaitText("[data-part=changed]", "changed ")
	b.awaitText("[data-part=groups] li", digest(s.guest("explain-data"))[:12]+" (not active)")

	// A reactor that is taken out of the file leaves its durable.
	s.replace("host.toml", start+rest)
	s.succeed("reactor", "pause", "pay's")
	s.succeed("dlq", "redrive", "pay's", "--entity", "order.7", "--all", "--yes")
	b.awaitText("#tally", "3\u00a0unbound · 1\u00a0paused")
	b.awaitText("[data-part=letterCount]", "222 · 1 redrive waiting")
	b.fill("#filter", "UNBOUND a")
	expectEqual(s, "the filtered rows", b.text("#reactors [data-part=name]"), "audit\nnaks")

	requests, messages := b.seen()
	expectEqual(s, "the console", messages, nil)
	s.contains(strings.Join(requests, " "), "/page/report.json")
	for _, request := range requests {
		if !strings.HasPrefix(strings.Replace(request, "ada:"+secret+"@", "", 1), h.url+"/") || strings.Contains(request, "injected") {
			t.Errorf("the page asked for %s", request)
		}
	}
	expectOneLoginPrompt(b)

	h.stop()
	b.awaitText("#status", "unreachable")
	s.contains(b.text("#stale"), "does not answer", "This page is from")
	b.rowOf("mail")
	b.show("light", 390)
	expectEqual(s, "whether the notice is in view at the end of the page",
		evaluate[bool](b, `scrollTo(0, 1e6), scrollY > 0 && document.elementFromPoint(195, 10).closest("#stale") !== null`), true)

	s.must(os.RemoveAll(s.path(".rita-host")))
	s.write("host.toml", strings.Replace(start, adminTable, fmt.Sprintf("[admin]\nlisten = %q\n", strings.TrimPrefix(h.url, "http://")), 1))
	s.start()
	b.awaitText("#summary", "No reactors yet")
	expectEqual(s, "what is left of the old host", b.text("#staleText")+b.text("#items li")+b.text("#reactors > *"), "")
}

// expectRates gives the page's own code a sample each second.
func expectRates(b *tab) {
	evaluate[bool](b, `Promise.all([import(location.origin + "/page/rate.js"), import(location.origin + "/page/text.js")]).then(([{withSample}, {formatRate}]) => {
		const rate = (seconds, settledAt) => {
			let history = [];
			for (let t = 0; t <= seconds; t++) history = withSample(history, {time: 1000 * t, settled: settledAt(t), failed: 0});
			return formatRate(history.at(-1).rate);
		};
		window.rates = [rate(11, t => +(t > 4)), rate(2, t => +(t > 1)), rate(90, t => t > 89 ? 500 : 0), rate(30, t => t > 4 ? 500 : 0)].join(" ");
	}), true`)
	b.eventually("the rates", func() bool { return evaluate[bool](b, `"rates" in window`) })
	expectEqual(b.workdir, "one call in 11 s, in 2 s, a burst, and an earlier burst", evaluate[string](b, "rates"), "0.09/s – 500/s 0/s")
}

func expectUntrustedTextIsEscaped(b *tab, h *adminHost) {
	row := b.rowOf("pay's")
	h.appendRaw(markupEntity, "<u", markup)
	h.appendRaw("order."+strings.Repeat("9", 200), "long", "\u202egnirts "+strings.Repeat("W", 3000))
	h.appendRaw("order.نامه\u200cها", "placed", persian)
	for _, list := range []string{"failureList", "groups"} {
		b.awaitText(row+"[data-part="+list+"] li", persian)
		b.contains(b.text(row+"[data-part="+list+"] li"), markup, markupEntity, "<u", `\u202egnirts`, "W…", "نامه\u200cها")
	}
	b.contains(b.succeed("dlq", "list", "pay's"), persian, "نامه\u200cها", `\u202egnirts`)
	evaluate[int](b, `[...document.querySelectorAll("article details")].map(e => e.open = true).length`)
	expectEqual(b.workdir, "whether Persian runs from right to left", evaluate[bool](b, `{
		const text = document.querySelector("[data-part=groups] .reason").firstChild, range = new Range();
		const left = (from, to) => (range.setStart(text, from), range.setEnd(text, to), range.getBoundingClientRect().left);
		left(0, 1) > left(text.length - 5, text.length) }`), true)
	b.expectFitsWidth(320)
	expectEqual(b.workdir, "the description", b.text(row+"[data-part=description]"), markup)
	expectEqual(b.workdir, "injected elements", evaluate[int](b, `document.querySelectorAll("main :is(img, script, i, u, .injected)").length`), 0)
}

func expectVerdicts(b *tab, broken string) {
	b.awaitText("#items", "its last 223 attempts all failed")
	b.awaitText("#items [data-part=state]", "failed\nfailing\nfailing\nblocked\nunbound")
	expectEqual(b.workdir, "the names", b.text("#items a"), broken+"\nnaks\npay's\nstuck\naudit")
	expectEqual(b.workdir, "the title", evaluate[string](b, "document.title"), "5 need attention · rita-host")
	b.contains(b.text("#items code"), `rita-host dlq list 'pay'\''s' --store orders`)
	var listed []string
	for _, r := range runJSON[[]cli.ReactorReport](b.workdir, "reactor", "list", "--json") {
		listed = append(listed, r.Name+" "+string(r.Verdict.State))
	}
	expectEqual(b.workdir, "reactor list", listed, []string{"audit unbound", "mail ok", "naks failing", "pay's failing", "stuck blocked"})

	row := b.rowOf("mail")
	b.awaitText(row+"[data-part=settled]", "223 ack")
	b.contains(b.text(row+"dd"), "mail.wasm", digest(b.guest("ack"))[:12], "unchanged since", "orders")
	b.contains(b.text(row+"[data-part=rateScale]"), "peak")
	b.click("#items li:nth-child(4) a")
	b.awaitText(row+"[data-part=failureList] li", "nak · trap")
	b.contains(b.text(row+".note"), "window of 1 is full")
	if height := evaluate[float64](b, `[...document.querySelectorAll("[open] .backlog .line")].at(-1).getBBox().height`); height < 10 {
		b.Errorf("the plot of the backlog rises by %v", height)
	}
}

func expectDeadLetters(b *tab) {
	row := b.rowOf("pay's")
	b.awaitText(row+"[data-part=groups] [data-part=entity]", "order.220\norder.219\norder.218")
	b.contains(b.text(row+"[data-part=progress]"), "the newest 200")
	b.click(row + "[data-part=older]")
	b.awaitText(row+"[data-part=progress]", "all 223")
	expectEqual(b.workdir, "the groups", b.text(row+"[data-part=groups] .count"), "220\n1\n1\n1")
	b.click(row + "[data-part=more]")
	b.contains(b.text(row+"[data-part=entity]"), "order.198")

	b.fill(row+"[data-part=search]", "order.117")
	b.awaitText(row+"[data-part=progress]", "Found 1 in all 223")
	b.must(chromedp.Do(b.ctx, chromedp.Click(chromedp.CSS(row+"[data-part=groups] [data-part=show] button"))))
	b.contains(evaluate[string](b, "getSelection().toString()"), `rita-host dlq show 'pay'\''s' `)
	shell := exec.CommandContext(b.Context(), "sh", "-c", `run() { "$0" "$@"; }; run`+strings.TrimPrefix(b.text(row+"[data-part=groups] [data-part=show] code"), "rita-host"), b.command().Path)
	shell.Dir, shell.Env = b.dir, b.command().Env
	shown, err := shell.Output()
	b.must(err)
	b.contains(string(shown), "order.117")
}

func expectOneLoginPrompt(b *tab) {
	prompts := make(chan fetch.RequestID, 100)
	b.must(chromedp.Listen(b.ctx, func(ev any) {
		switch ev := ev.(type) {
		case *fetch.EventRequestPaused:
			go func() {
				_, _ = chromedp.Call(b.ctx, fetch.ContinueRequest, fetch.ContinueRequestParams{RequestID: ev.RequestID})
			}()
		case *fetch.EventAuthRequired:
			prompts <- ev.RequestID
		}
	}))
	_, err := chromedp.Call(b.ctx, fetch.Enable, fetch.EnableParams{HandleAuthRequests: new(true)})
	b.must(err)
	answer := func(response fetch.AuthChallengeResponse) {
		b.eventually("the prompt", func() bool { return len(prompts) > 0 })
		_, err := chromedp.Call(b.ctx, fetch.ContinueWithAuth, fetch.ContinueWithAuthParams{RequestID: <-prompts, AuthChallengeResponse: &response})
		b.must(err)
	}
	b.replace("token", secret+"2")
	answer(fetch.AuthChallengeResponse{Response: fetch.AuthChallengeResponseResponseCancelAuth})
	before, _ := b.seen()
	b.eventually("two more polls", func() bool { now, _ := b.seen(); return len(now) >= len(before)+2 })
	expectEqual(b.workdir, "further prompts", len(prompts), 0)
	b.contains(b.text("#stale"), "token has changed")
	b.click("#login")
	answer(fetch.AuthChallengeResponse{Response: fetch.AuthChallengeResponseResponseProvideCredentials, Username: "ada", Password: secret + "2"})
	b.awaitText("#status", "attention")
}
