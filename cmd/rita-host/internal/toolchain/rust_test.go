package toolchain

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRustBuildNamesWhatIsMissing(t *testing.T) {
	if testing.Short() {
		t.Skip("runs cargo")
	}
	if err := langRust.Check(t.Context(), "."); err != nil && os.Getenv("RITA_TEST_ALL_TOOLS") == "" {
		t.Skip(err)
	}
	t.Setenv("CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_LINKER", "absent-linker")
	for crateType, want := range map[string]string{
		"cdylib": "the build needs the linker absent-linker",
		"rlib":   `give it crate-type = ["cdylib"]`,
	} {
		dir := t.TempDir()
		manifest := "[package]\nname = 'guest'\nversion = '0.1.0'\n[workspace]\n[lib]\npath = 'lib.rs'\ncrate-type = ['" + crateType + "']\n"
		for name, content := range map[string]string{"Cargo.toml": manifest, "lib.rs": ""} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := langRust.Build(t.Context(), dir, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", crateType, err, want)
		}
	}
}
