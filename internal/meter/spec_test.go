package meter

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/rita-host/rita-host/internal/wasmbin"
)

// specFiles lists files of the spec suite, which is in wazero's module.
func specFiles(tb testing.TB, pattern string) []string {
	tb.Helper()
	if testing.Short() {
		tb.Skip("-short skips the Wasm spec suite")
	}
	dir, err := exec.CommandContext(tb.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/tetratelabs/wazero").Output()
	if err != nil {
		tb.Fatalf("find wazero's module: %v", err)
	}
	files, err := filepath.Glob(filepath.Join(strings.TrimSpace(string(dir)), "internal/integration_test/spectest", pattern))
	if err != nil || len(files) == 0 {
		tb.Fatalf("no spec files match %s: %v", pattern, err)
	}
	return files
}

// validate returns wazero's error for a module, or nil.
func (h *host) validate(tb testing.TB, wasm []byte) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("wazero panicked: %v", r)
		}
	}()
	compiled, err := h.CompileModule(tb.Context(), wasm)
	if err != nil {
		return err
	}
	return compiled.Close(tb.Context())
}

// rewriteAndValidate returns the error of Rewrite, or else of wazero.
func (h *host) rewriteAndValidate(tb testing.TB, wasm []byte) error {
	metered, err := Rewrite(wasm)
	if err != nil {
		return err
	}
	return h.validate(tb, metered)
}

func TestRewriteKeepsSpecModulesValidOrInvalid(t *testing.T) {
	t.Parallel()
	h := newHost(t, interpreter())
	var accepted, rejected int
	for _, file := range specFiles(t, "v[12]/testdata/*.wasm") {
		wasm := readFile(t, file)
		before, after := h.validate(t, wasm), h.rewriteAndValidate(t, wasm)
		switch {
		case (before == nil) != (after == nil):
			t.Errorf("%s\nbefore: %v\nafter:  %v", file, before, after)
		case before == nil:
			accepted++
		default:
			rejected++
		}
	}
	t.Logf("%d accepted, %d rejected", accepted, rejected)
	if accepted < 1000 || rejected < 1000 {
		t.Error("most of the suite is missing")
	}
}

func TestLaterProposalsStayInvalid(t *testing.T) {
	t.Parallel()
	h := newHost(t, interpreter())
	for _, proposal := range []string{"threads", "tail-call", "exception-handling", "extended-const", "typed-function-references"} {
		for _, file := range specFiles(t, proposal+"/testdata/*.wasm") {
			if wasm := readFile(t, file); h.rewriteAndValidate(t, wasm) == nil && h.validate(t, wasm) != nil {
				t.Errorf("%s is accepted only after the rewrite", file)
			}
		}
	}
}

type specCommand struct {
	Type, Filename, Name, As string
	Line                     int
	Action                   struct {
		Type, Module, Field string
		Args                []specValue
	}
}

type specValue struct {
	Type  string
	Value json.RawMessage
}

// words returns a value as wazero takes it.
func (v specValue) words(t *testing.T) []uint64 {
	parse := func(s string) uint64 {
		n, err := strconv.ParseUint(s, 10, 64)
		if err != nil {
			t.Fatal(err)
		}
		return n
	}
	if v.Type != "v128" {
		switch text := strings.Trim(string(v.Value), `"`); {
		case text == "null":
			return []uint64{0}
		case v.Type == "externref":
			return []uint64{parse(text) + 1}
		default:
			return []uint64{parse(text)}
		}
	}
	var lanes []string
	if err := json.Unmarshal(v.Value, &lanes); err != nil {
		t.Fatal(err)
	}
	var bytes []byte
	for _, lane := range lanes {
		bytes = append(bytes, binary.LittleEndian.AppendUint64(nil, parse(lane))[:16/len(lanes)]...)
	}
	return []uint64{binary.LittleEndian.Uint64(bytes), binary.LittleEndian.Uint64(bytes[8:])}
}

// specRun plays one script of the suite.
type specRun struct {
	*host
	t       *testing.T
	dir     string
	prepare func(testing.TB, []byte) []byte
	modules map[string]api.Module // by the script's name; the latest also by ""
}

func unchanged(_ testing.TB, wasm []byte) []byte { return wasm }

func (s *specRun) instantiate(file, name string) (api.Module, error) {
	wasm := s.prepare(s.t, readFile(s.t, filepath.Join(s.dir, file)))
	compiled, err := s.CompileModule(s.t.Context(), wasm)
	if err != nil {
		s.t.Fatalf("%s: %v", file, err)
	}
	return s.InstantiateModule(s.t.Context(), compiled, wazero.NewModuleConfig().WithName(name))
}

// registeredName looks ahead for the name under which others import a module.
func registeredName(module specCommand, later []specCommand) string {
	latest := true
	for _, c := range later {
		latest = latest && c.Type != "module"
		if c.Type == "register" && (c.Name == "" && latest || c.Name != "" && c.Name == module.Name) {
			return c.As
		}
	}
	return ""
}

// play returns the result of commands[0], or "" if it is not run.
func (s *specRun) play(commands []specCommand) string {
	switch c := commands[0]; c.Type {
	case "module":
		module, err := s.instantiate(c.Filename, registeredName(c, commands[1:]))
		if err != nil {
			s.t.Fatalf("line %d: %v", c.Line, err)
		}
		s.modules[""], s.modules[c.Name] = module, module
		return ""
	case "assert_uninstantiable", "assert_unlinkable":
		_, err := s.instantiate(c.Filename, "")
		return fmt.Sprint("instantiated: ", err == nil)
	case "action", "assert_return", "assert_trap":
		return s.act(c)
	default:
		return ""
	}
}

func (s *specRun) act(c specCommand) string {
	module := s.modules[c.Action.Module]
	if c.Action.Type == "get" {
		return fmt.Sprint(module.ExportedGlobal(c.Action.Field).Get())
	}
	var args []uint64
	for _, arg := range c.Action.Args {
		args = append(args, arg.words(s.t)...)
	}
	function := module.ExportedFunction(c.Action.Field)
	results, err := function.Call(s.t.Context(), args...)
	if err != nil {
		return firstLine(err)
	}
	word := 0
	for _, result := range function.Definition().ResultTypes() {
		switch result {
		case api.ValueTypeI32, api.ValueTypeF32: // the upper half is undefined
			results[word] = uint64(uint32(results[word]))
		case wasmbin.TypeFuncref: // an address
			results[word] = min(results[word], 1)
		case wasmbin.TypeV128:
			word++
		}
		word++
	}
	return fmt.Sprint(results)
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

// TestSpecResultsAreTheSame plays every script on the interpreter, and on the
// compiler those about what the rewrite changes.
func TestSpecResultsAreTheSame(t *testing.T) {
	t.Parallel()
	compiled := []string{
		"br", "br_if", "br_table", "bulk", "call", "call_indirect", "elem", "func_ptrs", "global", "if", "imports",
		"linking", "loop", "memory_copy", "memory_fill", "memory_grow", "memory_init", "ref_func", "start", "table_grow",
	}
	compared := 0
	for _, file := range specFiles(t, "v2/testdata/*.json") {
		name := strings.TrimSuffix(filepath.Base(file), ".json")
		t.Run(name, func(t *testing.T) {
			compared += compareScript(t, file, interpreter())
			if slices.Contains(compiled, name) {
				compareScript(t, file, compiler())
			}
		})
	}
	t.Logf("%d results compared", compared)
}

func compareScript(t *testing.T, file string, config wazero.RuntimeConfig) (compared int) {
	var script struct{ Commands []specCommand }
	if err := json.Unmarshal(readFile(t, file), &script); err != nil {
		t.Fatal(err)
	}
	start := func(prepare func(testing.TB, []byte) []byte) *specRun {
		s := &specRun{newHost(t, config), t, filepath.Dir(file), prepare, map[string]api.Module{}}
		if _, err := s.instantiate("../../testdata/spectest.wasm", "spectest"); err != nil {
			t.Fatal(err)
		}
		return s
	}
	plain, metered := start(unchanged), start(rewrite)
	for i, c := range script.Commands {
		want, got := plain.play(script.Commands[i:]), metered.play(script.Commands[i:])
		if got != want {
			t.Errorf("line %d: got %s, want %s", c.Line, got, want)
		}
		if want != "" {
			compared++
		}
	}
	return compared
}
