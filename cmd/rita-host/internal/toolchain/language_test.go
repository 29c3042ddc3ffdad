package toolchain

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestFilesOfNpmDoNotMakeAProjectTypeScript(t *testing.T) {
	for marker, want := range map[string]string{
		"asconfig.json": "assemblyscript", "main.go": "go", "Cargo.toml": "rust", "handler.c": "c", bundler: "typescript",
	} {
		dir := t.TempDir()
		for name := range strings.FieldsSeq(marker + " handler.ts package.json tsconfig.json rita-sdk/index.ts") {
			write(t, filepath.Join(dir, name), "", longAgo)
		}
		if got := Names(LanguagesIn(dir)); got != want {
			t.Errorf("a project with %s is in %q, want %s", marker, got, want)
		}
	}
}
