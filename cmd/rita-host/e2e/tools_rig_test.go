//go:build unix

package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rita-host/rita-host/cmd/rita-host/e2e/internal/testbuild"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/toolchain"
)

// needTool returns the path of a program, by any of its names, or skips the test.
func needTool(t *testing.T, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	skipMissingTool(t, names[0]+" is not on PATH; install it")
	return ""
}

// eachLanguage runs body in an empty workdir for each language that can be built here.
func eachLanguage(t *testing.T, body func(s *workdir, language *toolchain.Language)) {
	testbuild.Require(t)
	t.Parallel()
	for _, language := range toolchain.All() {
		t.Run(language.Name, func(t *testing.T) { body(workdirFor(t, language), language) })
	}
}

// workdirFor returns an empty directory, or skips the test if the language's toolchain is missing.
func workdirFor(t *testing.T, language *toolchain.Language) *workdir {
	if language == toolchain.TypeScript {
		return typeScriptWorkdir(t)
	}
	err := language.Check(t.Context(), t.TempDir())
	if missing := new(toolchain.MissingError); errors.As(err, &missing) {
		skipMissingTool(t, err.Error())
	}
	s := emptyWorkdir(t)
	s.must(err)
	return s
}

// typeScriptWorkdir returns an empty directory in which a project finds the npm packages of
// .ci/install, with no `npm install`. They are in its parent, as in a monorepo.
func typeScriptWorkdir(t *testing.T) *workdir {
	needTool(t, "node")
	if _, err := os.Stat(filepath.Join(repoRoot, "node_modules")); err != nil {
		skipMissingTool(t, "the checkout has no node_modules; run: source .ci/install")
	}
	s := emptyWorkdir(t)
	s.must(os.Symlink(s.repoPath("node_modules"), s.path("../node_modules")))
	return s
}

func skipMissingTool(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("RITA_TEST_ALL_TOOLS") != "" {
		t.Fatalf("RITA_TEST_ALL_TOOLS is set, and %s", what)
	}
	t.Skip(what)
}
