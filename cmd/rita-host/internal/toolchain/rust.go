package toolchain

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const rustTarget = "wasm32-unknown-unknown"

var langRust = &Language{Name: "rust", Handler: "src/lib.rs", markers: []string{"Cargo.toml"}, check: checkRust, compile: compileRust}

// checkRust runs rustc in dir, where a rust-toolchain.toml may choose the toolchain.
func checkRust(ctx context.Context, dir string) error {
	const fix = "install Rust from https://rustup.rs, then run: rustup target add " + rustTarget
	if _, err := lookPath("cargo", fix); err != nil {
		return err
	}
	rustc, err := lookPath(cmp.Or(os.Getenv("RUSTC"), "rustc"), fix)
	if err != nil {
		return err
	}
	libraries, err := run(ctx, dir, nil, rustc, "--print", "target-libdir", "--target", rustTarget)
	if err != nil {
		return err
	}
	if _, err := os.Stat(strings.TrimSpace(string(libraries))); err != nil {
		return &MissingError{
			Need: "Rust's target " + rustTarget + ", which is not installed",
			Fix:  "run: rustup target add " + rustTarget + " (without rustup, install libstd-rust-dev-wasm32 on Debian, or rust-std-" + rustTarget + " from conda-forge)",
		}
	}
	return nil
}

// missingLinker matches rustc's error. Only rustc knows which linker it uses.
var missingLinker = regexp.MustCompile("linker `([^`]+)` not found")

// compileRust lets Cargo choose the target directory, so that its settings and its
// cache apply.
func compileRust(ctx context.Context, dir, module string, _ Options) error {
	messages, err := run(ctx, dir, nil, "cargo", "build", "--quiet", "--lib", "--release", "--target", rustTarget,
		"--color", "never", "--message-format", "json-render-diagnostics")
	if err != nil {
		if linker := missingLinker.FindStringSubmatch(err.Error()); linker != nil {
			return &MissingError{
				Need: "the linker " + linker[1] + ", which Rust did not find",
				Fix:  "install it (rust-lld and wasm-ld come with the package lld, and cc with gcc), or Rust from https://rustup.rs",
			}
		}
		return err
	}
	manifest := filepath.Join(dir, "Cargo.toml")
	built := cargoModule(messages, manifest)
	if built == "" {
		return fmt.Errorf(`%s builds no Wasm module; name the directory of the handler's own package, and give it crate-type = ["cdylib"] under [lib]`, manifest)
	}
	wasm, err := os.ReadFile(built)
	if err != nil {
		return err
	}
	return os.WriteFile(module, wasm, 0o600)
}

// cargoModule finds the module of the package with this manifest in Cargo's
// messages, or returns "". Dependencies may build modules too.
func cargoModule(messages []byte, manifest string) string {
	for line := range bytes.Lines(messages) {
		var artifact struct {
			Manifest string   `json:"manifest_path"`
			Files    []string `json:"filenames"`
		}
		// A procedural macro may print lines of its own.
		if json.Unmarshal(line, &artifact) != nil {
			continue
		}
		for _, file := range artifact.Files {
			if filepath.Ext(file) == ".wasm" && sameFile(artifact.Manifest, manifest) {
				return file
			}
		}
	}
	return ""
}

// sameFile compares files, not paths, as a file can have several paths.
func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}
