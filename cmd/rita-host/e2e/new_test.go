//go:build unix

package e2e

import (
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/toolchain"
)

// projectModule is the module of a project created in an emptyWorkdir.
const projectModule = "plugins/my-bucher.wasm"

func TestNewProjectBuildsPassesItsTestRunsAndSwaps(t *testing.T) {
	eachLanguage(t, func(outer *workdir, language *toolchain.Language) {
		const dir, module = "1st Zoë's fn", "plugins/1st-zoe-s-fn.wasm"
		outer.env = append(outer.env, "GOMODCACHE="+outer.TempDir())
		_, printed, _ := strings.Cut(outer.succeed("new", dir, "--lang", language.Name), "Next:\n")
		steps, rest, _ := strings.Cut(printed, "  rita-host run host.toml --publish events.jsonl\n")
		if rest != "" {
			outer.Errorf("unexpected text after the commands: %q", rest)
		}
		outer.contains(steps, "rita-host build .", "rita-host test "+module+" test.json")
		outer.shell(steps)

		s := outer.in(dir)
		s.contains(s.succeed("check"), "0 warnings")
		s.contains(s.content(".gitignore"), "/.rita-host/", "/plugins/")
		p := s.start("--publish", "events.jsonl")
		p.await("issuing a receipt")
		p.await("ack", "entity", "order.1002")
		p.await("term", "entity", "order.1003")

		before := s.content(module)
		s.edit(language.Handler, "issuing a receipt", "mailing a receipt")
		s.succeed("build")
		p.await("module swapped", "old_digest", digest(before), "new_digest", digest(s.content(module)))
		s.succeed("publish", "--entity", "order.1004", "--type", "order-placed", "--data", `{"email":"di@example.com","cents":1}`)
		p.await("mailing a receipt")
		p.await("ack", "entity", "order.1004")
		p.stop()
		s.exec(1, "", "test", module, "test.json") // The cases want the old line.

		s.write("other.json", `{"entity":"order.1","type":"label-printed","expect":{"status":"term","reason":"label-printed"}}`)
		s.succeed("test", module, "other.json")

		working := s.content(module)
		s.write(language.Handler, s.content(language.Handler)+"\n) \x1b[2J )\n")
		stderr := s.fail("build")
		s.contains(stderr, filepath.Base(language.Handler))
		if strings.Contains(stderr, "\x1b") || s.content(module) != working {
			s.Errorf("a failed build changed the module, or controls the terminal: %q", stderr)
		}
	})
}

func TestNewGoProjectWorksInsideAnotherModuleAndWorkspace(t *testing.T) {
	s := emptyWorkdir(t)
	s.write("go.mod", "module shop\n\ngo 1.24\n")
	s.succeed("new", "plugins/std")
	if _, has := s.tree()["plugins/std/go.work"]; has {
		t.Error("a go.work was written, but there is no workspace above the project")
	}
	s.succeed("build", "plugins/std")

	s.write("go.work", "go 1.24\n\nuse .\n")
	s.succeed("new", "plugins/fmt")
	s.succeed("build", "plugins/fmt")
	project := s.in("plugins/fmt")
	s.contains(project.shell("go mod tidy -diff; go vet ./...; go test -v ./..."), "--- PASS: TestAnOrderGetsAReceipt/wasm")
	project.shell("GOOS=wasip1 GOARCH=wasm go vet github.com/rita-host/rita-host/sdk/sdkjson github.com/rita-host/rita-host/sdk/sdkhttp")
}

func TestNewOverwritesNothingAndCleansUpAfterAFailure(t *testing.T) {
	s := emptyWorkdir(t)
	s.write("file", "mine")
	s.write("taken/test.json", "mine")
	s.write("tool/tool.go", "package tool")
	s.link("dangling/host.toml", "../nowhere")
	before := s.tree()
	for dir, want := range map[string]string{
		"file":                                "file is a file",
		"file/below":                          "cannot write the project",
		"taken":                               "taken already has test.json",
		"dangling":                            "dangling already has host.toml",
		"tool":                                "tool already has a project (go)",
		"":                                    "new takes one directory",
		"made/" + strings.Repeat("long", 100): "cannot write the project",
	} {
		s.contains(s.fail("new", dir), want)
	}
	s.contains(s.fail("new", "x", "--lang", "cobol"), `no language "cobol"`, "assemblyscript, c, go, rust, typescript")
	// The small files fit this limit, and some of the SDK's do not.
	s.contains(s.shell("trap '' XFSZ; ulimit -f 8; ! rita-host new made/here"), "cannot write the project", "rita-sdk")
	if after := s.tree(); !maps.Equal(before, after) {
		t.Errorf("the directory went from %q to %q", before, after)
	}

	s.write("clone/README.md", "mine")
	s.succeed("new", "clone")
	if s.content("clone/README.md") != "mine" {
		t.Error("the README changed")
	}
}

func TestMissingToolchainIsNamedWithItsFix(t *testing.T) {
	s := emptyWorkdir(t)
	s.env = append(s.env, "PATH="+t.TempDir())
	for language, want := range map[string][]string{
		"go":             {"needs go", "https://go.dev/dl"},
		"rust":           {"cargo", "rustup"},
		"c":              {"clang", "install"},
		"assemblyscript": {"node", "npm install"},
		"typescript":     {"node", "npm install"},
	} {
		s.contains(s.succeed("new", language, "--lang", language), append(want, "But first")...)
		s.contains(s.fail("build", language), want...)
	}
}

func TestManualsFirstHandlerBuilds(t *testing.T) {
	eachLanguage(t, func(s *workdir, language *toolchain.Language) {
		s.succeed("new", ".", "--lang", language.Name)
		if language == toolchain.Go {
			s.write(language.Handler, s.snippets("docs/plugins.md", "A handler", "go")[0])
		} else {
			s.write(language.Handler, fencedBlock.FindStringSubmatch(s.repoFile("docs/" + language.Name + ".md"))[3])
		}
		s.succeed("build", ".")
		expectNoBatches(s)
	})
}

func TestManualStartsAProjectAndUpdatesItsSDK(t *testing.T) {
	s := emptyWorkdir(t)
	steps, _, _ := strings.Cut(s.snippets("docs/plugins.md", "Start a project", "sh")[0], "rita-host run")
	s.shell(steps)
	project := s.in("receipts")
	fresh := project.tree()
	project.write("rita-sdk/sdk/old.go", "package sdk")
	project.write("rita-sdk/sdk/sdk.go", "package sdk")
	project.shell(s.snippets("docs/plugins.md", "Updating the SDK", "sh")[0])
	if !maps.Equal(fresh, project.tree()) {
		t.Error("the updated project differs from a new one")
	}
}
