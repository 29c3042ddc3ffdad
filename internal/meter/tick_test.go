package meter

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero/api"

	"github.com/rita-host/rita-host/internal/wasmbin"
)

func (h *host) start(tb testing.TB, wasm []byte) api.Module {
	tb.Helper()
	guest, err := h.Instantiate(tb.Context(), wasm)
	if err != nil {
		tb.Fatal(err)
	}
	return guest
}

func run(tb testing.TB, guest api.Module, args ...uint64) error {
	_, err := guest.ExportedFunction("run").Call(tb.Context(), args...)
	return err
}

func forever(code ...byte) wasmbin.Buffer {
	return wasmbin.Buffer{wasmbin.OpLoop, wasmbin.TypeEmpty}.Raw(code...).Raw(wasmbin.OpBr, 0, wasmbin.OpEnd)
}

// Global 0 of a counting program is the work it has done.
var countStep = wasmbin.Buffer{}.GlobalGet(0).I32Const(1).Raw(wasmbin.OpI32Add).GlobalSet(0)

const countStepCost = 4 * costSimple

func counting(s sections) sections {
	return s.with(wasmbin.SectionGlobal, wasmbin.Buffer{wasmbin.TypeI32, 1}.I32Const(0).Raw(wasmbin.OpEnd)).
		with(wasmbin.SectionExport, wasmbin.Buffer{}.Name("steps").Raw(wasmbin.KindGlobal, 0))
}

// withFunction adds a function of type () -> ().
func (s sections) withFunction(locals uint32, code ...wasmbin.Buffer) sections {
	return s.with(wasmbin.SectionFunction, wasmbin.Buffer{0}).with(wasmbin.SectionCode, body(locals, code...))
}

// callTree calls its last function 2^60 times, with no loop and a shallow stack.
func callTree() sections {
	s := program(0, wasmbin.Buffer{}.Call(1))
	for next := uint32(2); next < 62; next++ {
		s.withFunction(0, wasmbin.Buffer{}.Call(next).Call(next))
	}
	return s.withFunction(0, countStep)
}

// withJumpTable is a function as Go's compiler writes it, whose parts each end in a jump.
func withJumpTable(parts ...wasmbin.Buffer) wasmbin.Buffer {
	n := uint32(len(parts))
	code := wasmbin.Buffer{wasmbin.OpLoop, wasmbin.TypeEmpty}.Raw(repeat(len(parts), wasmbin.Buffer{wasmbin.OpBlock, wasmbin.TypeEmpty})...).
		Get(0).Raw(wasmbin.OpBrTable).U32(n - 1).Raw(each(len(parts), wasmbin.Buffer{}.U32)...)
	for _, part := range parts {
		code = code.Raw(wasmbin.OpEnd).Raw(part...)
	}
	return code.Raw(wasmbin.OpEnd)
}

func jump(part int32, loopLabel uint32) wasmbin.Buffer {
	return wasmbin.Buffer{}.I32Const(part).Set(0).Raw(wasmbin.OpBr).U32(loopLabel)
}

func TestEveryPathTicks(t *testing.T) {
	t.Parallel()
	long, short := repeat(1000, countStep), repeat(50, countStep)
	skipsCharge := wasmbin.Buffer{wasmbin.OpBlock, wasmbin.TypeEmpty}.I32Const(1).Raw(wasmbin.OpBrIf, 0).Raw(forever()...).Raw(wasmbin.OpEnd)
	skipsThen := wasmbin.Buffer{}.I32Const(0).Raw(wasmbin.OpIf, wasmbin.TypeEmpty).Raw(forever()...).Raw(wasmbin.OpEnd)
	takesElse := wasmbin.Buffer{}.I32Const(0).Raw(wasmbin.OpIf, wasmbin.TypeEmpty).Raw(forever()...).Raw(wasmbin.OpElse).Raw(short...).Raw(wasmbin.OpEnd)
	skipsByTable := wasmbin.Buffer{wasmbin.OpBlock, wasmbin.TypeEmpty}.I32Const(0).Raw(wasmbin.OpBrTable, 1, 0, 0).Raw(forever()...).Raw(wasmbin.OpEnd)
	for name, s := range map[string]sections{
		"loop":                   program(0, forever(countStep...)),
		"recursion with no loop": callTree(),
		"long body":              program(0, forever(long...)),
		"br_if over charges":     program(0, forever(repeat(50, wasmbin.Buffer{}.Raw(short...).Raw(skipsCharge...))...)),
		"br_table over charges":  program(0, forever(repeat(50, wasmbin.Buffer{}.Raw(short...).Raw(skipsByTable...))...)),
		"if over charges":        program(0, forever(repeat(50, wasmbin.Buffer{}.Raw(short...).Raw(skipsThen...))...)),
		"else over charges":      program(0, forever(repeat(50, takesElse)...)),
		"jump table":             program(1, withJumpTable(jump(2, 2), wasmbin.Buffer{wasmbin.OpUnreachable}, wasmbin.Buffer{}.Raw(long...).Raw(jump(0, 0)...))),
		"jump table to itself":   program(1, withJumpTable(wasmbin.Buffer{}.Raw(countStep...).Raw(jump(0, 1)...), nil)),
		"indirect recursion": program(0, countStep, wasmbin.Buffer{}.I32Const(0).Raw(wasmbin.OpCallIndirect, 0, 0)).
			with(wasmbin.SectionTable, wasmbin.Buffer{wasmbin.TypeFuncref, 0, 1}).with(wasmbin.SectionElement, wasmbin.Buffer{0}.I32Const(0).Raw(wasmbin.OpEnd, 1, 0)),
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t, compiler())
			h.stopAt = 5
			guest := h.start(t, rewrite(t, counting(s).encode()))
			if err := run(t, guest); !errors.Is(err, errStopped) {
				t.Fatalf("got %v, want a stop by the tick", err)
			}
			steps, most := guest.ExportedGlobal("steps").Get(), uint64(h.stopAt*(fuelPerTick+1)*maxRun/countStepCost)
			if steps == 0 || steps > most {
				t.Errorf("%d steps in %d ticks, want 1 to %d", steps, h.stopAt, most)
			}
		})
	}
}

func TestStartFunctionIsStopped(t *testing.T) {
	h := newHost(t, compiler())
	h.stopAt = 1
	_, err := h.Instantiate(t.Context(), rewrite(t, program(0, forever()).with(wasmbin.SectionStart, wasmbin.Buffer{0}).encode()))
	if !errors.Is(err, errStopped) {
		t.Errorf("got %v, want a stop by the tick", err)
	}
}

func TestReturningFromDeepRecursionTicks(t *testing.T) {
	const depth = 20 * fuelPerTick
	descend := wasmbin.Buffer{}.Raw(countStep...).GlobalGet(0).I32Const(depth).Raw(wasmbin.OpI32LtU, wasmbin.OpIf, wasmbin.TypeEmpty).Call(0).Raw(wasmbin.OpEnd)
	for name, exit := range map[string]wasmbin.Buffer{
		"end":      nil,
		"return":   {wasmbin.OpReturn},
		"br":       {wasmbin.OpBr, 0},
		"br_if":    wasmbin.Buffer{}.I32Const(1).Raw(wasmbin.OpBrIf, 0, wasmbin.OpUnreachable),
		"br_table": wasmbin.Buffer{}.I32Const(0).Raw(wasmbin.OpBrTable, 0, 0),
	} {
		h := newHost(t, compiler())
		guest := h.start(t, rewrite(t, counting(program(0, descend, repeat(20, countStep), exit)).encode()))
		if err := run(t, guest); err != nil {
			t.Fatal(err)
		}
		if want := 2*depth/fuelPerTick - 1; h.ticks < want {
			t.Errorf("%s: %d ticks, want %d: half on the way down, half on the way up", name, h.ticks, want)
		}
	}
}

func TestSlowOperationsTickEachTime(t *testing.T) {
	const entries = 1 << 18
	imported := func(code ...byte) sections {
		s := program(0, forever(wasmbin.Buffer{}.Raw(countStep...).Raw(code...)...)).
			with(wasmbin.SectionImport, wasmbin.Buffer{}.Name("env").Name("work").Raw(wasmbin.KindFunction, 0)).
			with(wasmbin.SectionTable, wasmbin.Buffer{wasmbin.TypeFuncref, 0}.U32(entries)).
			with(wasmbin.SectionElement, wasmbin.Buffer{0}.I32Const(0).Raw(wasmbin.OpEnd, 1, 0), wasmbin.Buffer{elementInactive, 0}.Sized(make([]byte, entries)))
		s[wasmbin.SectionExport] = []wasmbin.Buffer{wasmbin.Buffer{}.Name("run").Raw(wasmbin.KindFunction, 1)}
		return counting(s)
	}
	wholeTable := wasmbin.Buffer{}.I32Const(0).I32Const(0).I32Const(entries)
	for name, s := range map[string]sections{
		"import":          imported(wasmbin.OpCall, 0),
		"import by table": imported(wasmbin.Buffer{}.I32Const(0).Raw(wasmbin.OpCallIndirect, 0, 0)...),
		"memory.grow":     imported(wasmbin.Buffer{}.I32Const(1).Raw(wasmbin.OpMemoryGrow, 0, wasmbin.OpDrop)...),
		"table.grow":      imported(wasmbin.Buffer{wasmbin.OpRefNull, wasmbin.TypeFuncref}.I32Const(1).Raw(wasmbin.OpPrefixMisc, wasmbin.MiscTableGrow, 0, wasmbin.OpDrop)...),
		"table.fill":      imported(wasmbin.Buffer{}.I32Const(0).Raw(wasmbin.OpRefNull, wasmbin.TypeFuncref).I32Const(entries).Raw(wasmbin.OpPrefixMisc, wasmbin.MiscTableFill, 0)...),
		"table.copy":      imported(wasmbin.Buffer{}.Raw(wholeTable...).Raw(wasmbin.OpPrefixMisc, wasmbin.MiscTableCopy, 0, 0)...),
		"table.init":      imported(wasmbin.Buffer{}.Raw(wholeTable...).Raw(wasmbin.OpPrefixMisc, wasmbin.MiscTableInit, 1, 0)...),
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t, compiler())
			h.stopAt = 3
			_, err := h.NewHostModuleBuilder("env").NewFunctionBuilder().WithFunc(func(context.Context) {}).Export("work").
				Instantiate(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			guest := h.start(t, rewrite(t, s.encode()))
			err = run(t, guest)
			if steps := guest.ExportedGlobal("steps").Get(); !errors.Is(err, errStopped) || steps != uint64(h.stopAt) {
				t.Errorf("%v after %d steps, want a stop after %d", err, steps, h.stopAt)
			}
		})
	}
}

// countTo runs code in a loop until the steps reach n.
func countTo(n int32, code wasmbin.Buffer) wasmbin.Buffer {
	return wasmbin.Buffer{wasmbin.OpLoop, wasmbin.TypeEmpty}.Raw(code...).Raw(countStep...).GlobalGet(0).I32Const(n).Raw(wasmbin.OpI32LtU, wasmbin.OpBrIf, 0, wasmbin.OpEnd)
}

func TestForwardJumpsCostNoFuel(t *testing.T) {
	const rounds = 10 * fuelPerTick
	skipped := wasmbin.Buffer{wasmbin.OpUnreachable}
	// The last jump is past the end of the br_table, so it takes the default.
	jumps := withJumpTable(jump(2, 4), skipped, jump(99, 2), skipped, nil)
	h := newHost(t, compiler())
	guest := h.start(t, rewrite(t, counting(program(0, countTo(rounds, wasmbin.Buffer{}.Call(1))).withFunction(1, jumps)).encode()))
	if err := run(t, guest); err != nil {
		t.Fatal(err)
	}
	if most := 2 * rounds / fuelPerTick; h.ticks > most {
		t.Errorf("%d ticks, want at most %d: one charge for the loop and one for the call", h.ticks, most)
	}
}

func TestJumpBackDoesNotLandInALaterBlock(t *testing.T) {
	// The block stands where the jump table's own stood before it ended.
	back := wasmbin.Buffer{wasmbin.OpBlock, wasmbin.TypeEmpty}.Raw(jump(0, 1)...).Raw(wasmbin.OpEnd, wasmbin.OpUnreachable)
	h := newHost(t, interpreter())
	h.stopAt = 1
	if err := run(t, h.start(t, rewrite(t, program(1, withJumpTable(back)).encode()))); !errors.Is(err, errStopped) {
		t.Errorf("got %v, want an endless loop", err)
	}
}

func TestRefFuncDoesNotAllocate(t *testing.T) {
	const rounds = 100_000
	guest := newHost(t, compiler()).start(t, rewrite(t, counting(program(0, countTo(rounds, wasmbin.Buffer{wasmbin.OpRefFunc, 0, wasmbin.OpDrop}))).encode()))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := run(t, guest)
	runtime.ReadMemStats(&after)
	if n := after.Mallocs - before.Mallocs; err != nil || n > rounds/10 {
		t.Errorf("%d allocations for %d references: %v", n, rounds, err)
	}
}

func TestStackTraceKeepsNames(t *testing.T) {
	var functions wasmbin.Vector
	for i, name := range []string{"outer", "inner", "forged", "forged"} {
		functions.Add(wasmbin.Buffer{}.U32(uint32(i)).Name(name))
	}
	names := wasmbin.Buffer{}.Name("name").Raw(namesModule).Sized(wasmbin.Buffer{}.Name("shop")).Section(namesFunctions, functions)
	wasm := program(0, wasmbin.Buffer{}.Call(1)).withFunction(0, forever()).encode().
		Raw(wasmbin.SectionCustom).Sized(wasmbin.Buffer{}.Name(".debug_line").Raw(1, 2, 3)).
		Raw(wasmbin.SectionCustom).Sized(names)
	metered := rewrite(t, wasm)
	if strings.Contains(string(metered), ".debug_line") {
		t.Error("DWARF is kept")
	}
	h := newHost(t, compiler())
	h.stopAt = 1
	err := run(t, h.start(t, metered))
	if want := "shop.rita_meter.refill()\n\tshop.inner()\n\tshop.outer()"; err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v\nwant a trace with %s", err, want)
	}
}
