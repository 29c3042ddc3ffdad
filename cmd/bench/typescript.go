package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/rita-host/rita-host/host"
	"github.com/rita-host/rita-host/host/plugin"
)

// typescript measures a project as its user makes it, so it downloads the SDK's packages.
func typescript(f *fixture) {
	if _, err := exec.LookPath("npm"); err != nil {
		fmt.Println("Skipped: this suite needs Node.js and npm; see docs/typescript.md.")
		return
	}
	wasm := f.timeTypeScriptBuilds()
	fmt.Println()
	comparisonHeading()
	guest := f.load(wasm, 1)
	s := f.interleave(looping(f.call(guest, orderEvent())), looping(f.call(f.load(f.goGuest("testdata/unmarshal"), 1), orderEvent())))
	ratio := s[0].over(s[1])
	row("Reading the order, one call", s[0].micros(), "Go guest with `json.Unmarshal`", s[1].micros(), ratio.ratio(), goalCell("time ≤ 1", ratio.quantile(0.5) <= 1))

	endpoint := slowEndpoint()
	defer endpoint.Close()
	poster := must(plugin.Load(f.ctx, wasm, plugin.Config{
		Concurrency: httpInstances, Logger: f.logger,
		Grants: plugin.Grants{AllowHTTP: []string{endpoint.URL}, Config: map[string]string{"url": endpoint.URL}},
	}))
	notify := func(ctx context.Context, ev *host.Event) error {
		ev.Type = "order-notified"
		return poster.Handle(ctx, ev)
	}
	b := f.backlog("typescript", 1000, nil)
	cfg, concurrency := host.ReactorConfig{MaxAckPending: httpInstances}, host.WithConcurrency(httpInstances)
	s = f.interleave(b.reactor(cfg, notify, concurrency), b.reactor(cfg, nativeNotifier(endpoint.URL), concurrency))
	speed := s[1].over(s[0])
	row("20 ms endpoint, 32 instances", s[0].perSecond(), "the same in native Go", s[1].perSecond(), speed.ratio(), atLeast(0.9, speed))
	check(poster.Close())

	fmt.Println()
	heading("Events in one instance", "Resident memory of the process")
	call := f.call(guest, orderEvent())
	for done := 1; done <= 1_000_000; done++ {
		if call(); done%250_000 == 0 {
			debug.FreeOSMemory()
			debug.FreeOSMemory() // compiled code goes by finalizer
			resident, _ := usage(os.Getpid())
			row(fmt.Sprint(done), fmt.Sprintf("%.0f MiB", resident))
		}
	}
}

// timeTypeScriptBuilds returns the module of the last build. Each one has changed source.
func (f *fixture) timeTypeScriptBuilds() []byte {
	binary, dir := f.command(), filepath.Join(f.dir, "typescript")
	run := func(in string, env []string, program string, args ...string) time.Duration {
		command, start := exec.CommandContext(f.ctx, program, args...), time.Now()
		command.Dir, command.Env = in, append(os.Environ(), env...)
		if output, err := command.CombinedOutput(); err != nil {
			panic(fmt.Sprintf("%v: %v\n%s", command, err, output))
		}
		return time.Since(start)
	}
	run(f.dir, nil, binary, "new", dir, "--lang", "typescript")
	run(dir, nil, "npm", "install")
	source := must(os.ReadFile("testdata/typescript/handler.ts"))
	var times samples
	for i := range 8 {
		check(os.WriteFile(filepath.Join(dir, "handler.ts"), fmt.Appendf(nil, "%s\non(\"edit-%d\", () => {});\n", source, i), 0o600))
		times = append(times, float64(run(dir, []string{"XDG_CACHE_HOME=" + filepath.Join(f.dir, "typescript-cache")}, binary, "build", "-o", "guest.wasm")))
	}
	heading("`rita-host build`", "Time", "Goal")
	timed := func(work string, nanos float64) {
		row(work, fmt.Sprintf("%.2f s", nanos/1e9), goalCell("< 3 s", nanos < 3e9))
	}
	timed("The first, with an empty cache", times[0])
	timed("After an edit, median of 7", times[1:].quantile(0.5))
	return must(os.ReadFile(filepath.Join(dir, "guest.wasm")))
}
