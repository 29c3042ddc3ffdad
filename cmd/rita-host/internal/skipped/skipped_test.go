package skipped

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/toolchain"
)

// TestMain never calls Run, and so go test never caches its result.
func TestMain(*testing.M) {
	flag.Parse()
	lines, err := skips()
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	if lines != nil && os.Getenv("RITA_TEST_ALL_TOOLS") == "" {
		fmt.Fprintf(visible(), "cmd/rita-host SKIPS these tests (RITA_TEST_ALL_TOOLS=1 makes them fail):\n    %s\n", strings.Join(lines, "\n    "))
	}
}

var needTool = regexp.MustCompile(`needTool\([\w.]+, "(.+?)"\)`)

func skips() (lines []string, err error) {
	for _, language := range toolchain.All() {
		if err := language.Check(context.Background(), "."); err != nil {
			lines = append(lines, fmt.Sprintf("handlers in %s: %v", language.Name, err))
		}
	}
	paths, _ := filepath.Glob("../../*_test.go") // The pattern is valid.
	calls := 0
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		for _, call := range needTool.FindAllStringSubmatch(string(source), -1) {
			calls++
			if names := strings.Split(call[1], `", "`); !slices.ContainsFunc(names, onPath) {
				lines = append(lines, fmt.Sprintf("part of %s: %s is not on the PATH", filepath.Base(path), names[0]))
			}
		}
	}
	if calls == 0 {
		return nil, fmt.Errorf("no test of the command matches %s; mend the pattern", needTool)
	}
	return slices.Compact(lines), nil
}

func onPath(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

// visible gives an output that go test does not drop when the package passes: the
// go command's own stderr on Linux, or else the terminal.
func visible() io.Writer {
	if testing.Verbose() {
		return os.Stdout
	}
	goFiles := fmt.Sprintf("/proc/%d/fd/", os.Getppid())
	outputs := []string{goFiles + "2", "/dev/tty", "CONOUT$"}
	stdout, _ := os.Stat(goFiles + "1")
	if stderr, err := os.Stat(goFiles + "2"); err == nil && stderr.Mode().IsRegular() && os.SameFile(stdout, stderr) {
		outputs = outputs[1:] // Go would write over the lines, from its own offset.
	}
	for _, path := range outputs {
		if file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0); err == nil {
			return file
		}
	}
	return os.Stdout
}
