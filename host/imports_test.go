package host_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/rita-host/rita-host/"

// dependencies lists what the packages import, directly or not, on one platform.
func dependencies(t *testing.T, platform []string, patterns ...string) []string {
	t.Helper()
	list := exec.CommandContext(t.Context(), "go", append([]string{"list", "-deps"}, patterns...)...)
	list.Dir, list.Env, list.Stderr = "..", append(os.Environ(), platform...), t.Output()
	out, err := list.Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("go list %s: %v", patterns, err)
	}
	return strings.Fields(string(out))
}

func TestImportGraph(t *testing.T) {
	const (
		anyNATS    = "github.com/nats-io/"
		natsServer = "github.com/nats-io/nats-server/"
		wazero     = "github.com/tetratelabs/wazero"
		toml       = "github.com/BurntSushi/toml"
	)
	guest := []string{"GOOS=wasip1", "GOARCH=wasm"}
	outsiders := []string{anyNATS, wazero, toml, "golang.org/", "net/http", module + "host", module + "cmd"}
	for _, rule := range []struct {
		pattern   string
		platform  []string
		forbidden []string
	}{
		{".", nil, append(outsiders, module+"abi", module+"sdk")},
		{"./abi", nil, append(outsiders, module+"sdk")},
		{"./sdk", nil, outsiders},
		{"./sdk", guest, outsiders},
		{"./sdk/...", nil, []string{anyNATS, toml, module + "cmd"}},
		{"./host", nil, []string{natsServer, wazero, toml, module + "host/plugin", module + "sdk"}},
		{"./host/plugin/...", nil, []string{anyNATS, toml, module + "cmd"}},
		{"./plugins/...", guest, []string{anyNATS, wazero, toml, module + "host"}},
	} {
		for _, dep := range dependencies(t, rule.platform, rule.pattern) {
			if slices.ContainsFunc(rule.forbidden, func(prefix string) bool { return strings.HasPrefix(dep, prefix) }) {
				t.Errorf("%s %v depends on %s", rule.pattern, rule.platform, dep)
			}
		}
	}
	for _, dep := range dependencies(t, guest, "./abi", "./sdk") {
		if domain, _, _ := strings.Cut(dep, "/"); strings.Contains(domain, ".") && !strings.HasPrefix(dep, module) {
			t.Errorf("abi or sdk depends on %s, which is no standard package", dep)
		}
	}
}
