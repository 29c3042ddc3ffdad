package toolchain

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

var langC = &Language{Name: "c", Handler: "handler.c", markers: []string{"*.c", cFlagsFile}, check: checkC, compile: compileC}

// cFlagsFile holds a project's own flags, one on each line. Editors read it too.
const cFlagsFile = "compile_flags.txt"

const cFix = "on Debian or Ubuntu run: apt install clang lld wasi-libc libclang-rt-dev-wasm32; " +
	"elsewhere unpack https://github.com/WebAssembly/wasi-sdk/releases and set WASI_SDK_PATH to its directory"

var cFlags = []string{
	"-mexec-model=reactor",
	// A plain -O2 also runs any wasm-opt on the PATH, which drops the names in stack traces.
	"-Xclang", "-O2",
	// With the stack below the data, an overflow traps and overwrites nothing.
	"-Wl,--stack-first,-z,stack-size=1048576",
	// A call with the wrong signature would otherwise link, and trap when it is reached.
	"-Werror=implicit-function-declaration", "-Wl,--fatal-warnings",
	"-Wl,--strip-debug",
	"-Irita-sdk",
}

// clang is a compiler, with the --target flag under which it has a libc for WASI preview 1.
type clang struct{ program, target string }

func checkC(ctx context.Context, dir string) error {
	_, err := findClang(ctx, dir)
	return err
}

func compileC(ctx context.Context, dir, module string, _ Options) error {
	cc, err := findClang(ctx, dir)
	if err != nil {
		return err
	}
	sources, err := cSources(dir)
	if err != nil {
		return err
	}
	ownFlags, err := readCFlags(filepath.Join(dir, cFlagsFile))
	if err != nil {
		return err
	}
	_, err = run(ctx, dir, nil, cc.program, slices.Concat([]string{cc.target}, cFlags, sources, ownFlags, []string{"-o", module})...)
	return err
}

func findClang(ctx context.Context, dir string) (clang, error) {
	program, err := clangProgram()
	if err != nil {
		return clang{}, err
	}
	missing := func(part string) (clang, error) {
		return clang{}, &MissingError{Need: part + ", which " + program + " does not have", Fix: cFix}
	}
	targets, err := run(ctx, dir, nil, program, "-print-targets")
	if err != nil {
		return clang{}, fmt.Errorf("%w\nthe build needs clang 14 or later; %s", err, cFix)
	}
	if !strings.Contains(string(targets), "wasm32") {
		return missing("the target wasm32")
	}
	for _, target := range []string{"--target=wasm32-wasip1", "--target=wasm32-wasi"} {
		cc := clang{program, target}
		switch {
		case !cc.hasFile(ctx, dir, "-print-file-name=crt1-reactor.o"):
			continue
		case !cc.hasFile(ctx, dir, "-print-prog-name=wasm-ld"):
			return missing("the linker wasm-ld")
		case !cc.hasFile(ctx, dir, "-print-libgcc-file-name"):
			return missing("compiler-rt for wasm32")
		}
		return cc, nil
	}
	if ctx.Err() != nil {
		return clang{}, context.Cause(ctx)
	}
	return missing("wasi-libc")
}

func clangProgram() (string, error) {
	sdk := os.Getenv("WASI_SDK_PATH")
	if sdk == "" {
		return lookPath("clang", cFix)
	}
	wanted, err := filepath.Abs(filepath.Join(sdk, "bin", "clang"))
	if err != nil {
		return "", err
	}
	program, err := exec.LookPath(wanted)
	if err != nil {
		return "", &MissingError{
			Need: wanted + ", which is not a program",
			Fix:  "set WASI_SDK_PATH to the directory of an unpacked wasi-sdk, or unset it to use the clang on the PATH",
		}
	}
	return program, nil
}

// hasFile reports whether the file that a -print flag names exists. For a missing file,
// clang prints the bare name or the path where it should be.
func (cc clang) hasFile(ctx context.Context, dir, flag string) bool {
	out, err := run(ctx, dir, nil, cc.program, cc.target, flag)
	file := strings.TrimSpace(string(out))
	if err != nil || !filepath.IsAbs(file) {
		return false
	}
	_, err = os.Stat(file)
	return err == nil
}

// cSources returns the .c files in dir and below its src and rita-sdk. The paths are
// relative, so that a module's digest does not depend on where it was built.
func cSources(dir string) ([]string, error) {
	var own, sdk []string
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		top, _, _ := strings.Cut(name, "/")
		hidden := strings.HasPrefix(entry.Name(), ".")
		switch {
		case entry.IsDir() && (hidden || top != "src" && top != "rita-sdk"):
			return fs.SkipDir
		case entry.IsDir() || hidden || path.Ext(name) != ".c":
		case top == "rita-sdk":
			sdk = append(sdk, "./"+name)
		default:
			own = append(own, "./"+name) // so that no name is taken for a flag
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", dir, err)
	}
	if len(own) == 0 {
		return nil, fmt.Errorf("%s has no .c file, in itself or in src; put the handler there", dir)
	}
	// The SDK comes last, so that the handler's constructors run before its rita_init.
	return append(own, sdk...), nil
}

func readCFlags(file string) ([]string, error) {
	content, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	text := strings.TrimPrefix(string(content), "\ufeff")
	if strings.ContainsRune(text, 0) {
		return nil, fmt.Errorf("%s is not in UTF-8, the only encoding that clang reads; save it as that", file)
	}
	var flags []string
	for line := range strings.Lines(text) {
		if flag := strings.TrimSpace(line); flag != "" {
			flags = append(flags, flag)
		}
	}
	return flags, nil
}
