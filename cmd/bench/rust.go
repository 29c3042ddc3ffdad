package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/rita-host/rita-host/host"
)

const rustTarget = "wasm32-unknown-unknown"

// rust measures a Rust guest that reads the order against a native Go handler
// that decodes it.
func rust(l *lab) {
	if !l.hasRust() {
		fmt.Println("Skipped: this suite needs cargo and Rust's target " + rustTarget + "; see docs/rust.md.")
		return
	}
	const window, work, peer = 256, "Rust guest reading the order", "native Go with `encoding/json`"
	wasm, ev, instances := l.rustGuest(), orderEvent(), instancesFor(window)
	comparisonHeading()

	s := l.interleave(looping(l.call(l.load(wasm, 1), ev)), looping(func() { check(decodeNatively(ev)) }))
	row(work+", one call", s[0].micros(), peer, s[1].micros(), s[1].over(s[0]).ratio(), "speed; no goal")

	b := l.backlog("rust", 30_000, nil)
	bound := func(handler host.Handler) side {
		return b.reactor(host.ReactorConfig{MaxAckPending: window}, handler, host.WithConcurrency(instances), host.WithLentEvents())
	}
	native := func(_ context.Context, ev *host.Event) error { return decodeNatively(ev) }
	s = l.interleave(bound(l.load(wasm, instances).Handle), bound(native))
	speed := s[1].over(s[0])
	row(fmt.Sprint(work, ", window ", window), s[0].perSecond(), peer, s[1].perSecond(), speed.ratio(), atLeast(0.7, speed))
}

func (l *lab) hasRust() bool {
	_, noCargo := exec.LookPath("cargo")
	libraries, noRustc := exec.CommandContext(l.ctx, "rustc", "--print", "target-libdir", "--target", rustTarget).Output()
	_, noTarget := os.Stat(strings.TrimSpace(string(libraries)))
	return noCargo == nil && noRustc == nil && noTarget == nil
}

func (l *lab) rustGuest() []byte {
	output := filepath.Join(l.dir, "cargo")
	build := exec.CommandContext(l.ctx, "cargo", "build", "--quiet", "--locked", "--release", "--target", rustTarget, "--target-dir", output)
	build.Dir, build.Stderr = "testdata/rust", os.Stderr
	check(build.Run())
	return must(os.ReadFile(filepath.Join(output, rustTarget, "release", "order_reader.wasm")))
}
