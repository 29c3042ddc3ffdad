package meter

import (
	"runtime"
	"sort"
	"strings"
	"testing"

	"github.com/rita-host/rita-host/internal/wasmbin"
)

func wideType(arity int) wasmbin.Buffer {
	values := repeat(arity, wasmbin.Buffer{wasmbin.TypeI32})
	return wasmbin.Buffer{wasmbin.TypeFunc}.Sized(values).Sized(values)
}

var loadZero = wasmbin.Buffer{}.I32Const(0).Raw(wasmbin.OpFirstLoad, 2, 0)

// keepingLive is a program that holds a different value in each local across code.
func keepingLive(locals int, code ...wasmbin.Buffer) sections {
	parts := []wasmbin.Buffer{each(locals, func(i uint32) wasmbin.Buffer { return wasmbin.Buffer{}.Raw(loadZero...).Set(i) })}
	parts = append(parts, code...)
	parts = append(parts, each(locals, func(i uint32) wasmbin.Buffer {
		return wasmbin.Buffer{}.I32Const(0).Get(i).Raw(wasmbin.OpFirstStore, 2, 0)
	}))
	return program(uint32(locals), parts...)
}

// slowShape is a kind of module that wazero compiles slowly for its size.
type slowShape struct {
	name    string
	tooMany int
	build   func(n int) sections
}

var slowShapes = []slowShape{
	{"blocks", 100_000, func(n int) sections {
		return keepingLive(1, repeat(n, wasmbin.Buffer{wasmbin.OpBlock, wasmbin.TypeEmpty, wasmbin.OpEnd}))
	}},
	{"loops", 20_000, func(n int) sections {
		return keepingLive(1, repeat(n, wasmbin.Buffer{wasmbin.OpLoop, wasmbin.TypeEmpty}.Get(0).Raw(wasmbin.OpBrIf, 0, wasmbin.OpEnd)))
	}},
	{"br_table", 400_000, func(n int) sections {
		return keepingLive(1, wasmbin.Buffer{wasmbin.OpBlock, wasmbin.TypeEmpty}.Get(0).Raw(wasmbin.OpBrTable).Sized(make([]byte, n)).Raw(0, wasmbin.OpEnd))
	}},
	{"loads", 400_000, func(n int) sections {
		return keepingLive(1, repeat(n, wasmbin.Buffer{}.Get(0).Raw(wasmbin.OpFirstLoad, 2, 0).Set(0)))
	}},
	{"locals across ifs", 3000, func(n int) sections {
		return keepingLive(n, repeat(n, wasmbin.Buffer{}.Get(0).Raw(wasmbin.OpIf, wasmbin.TypeEmpty, wasmbin.OpEnd)))
	}},
	{"locals that merge", 3000, func(n int) sections {
		exits := each(n, func(i uint32) wasmbin.Buffer {
			return wasmbin.Buffer{}.Raw(loadZero...).Set(i).Get(i).Raw(wasmbin.OpBrIf, 0)
		})
		return keepingLive(n, wasmbin.Buffer{wasmbin.OpBlock, wasmbin.TypeEmpty}, exits, wasmbin.Buffer{wasmbin.OpEnd})
	}},
	{"deep operand stack", 50_000, func(n int) sections {
		return program(0, repeat(n+1, loadZero), repeat(n, wasmbin.Buffer{wasmbin.OpI32Add}), wasmbin.Buffer{wasmbin.OpFirstLoad, 2, 0, wasmbin.OpDrop})
	}},
	{"globals across calls", 10_000, func(n int) sections {
		return program(0, repeat(n, wasmbin.Buffer{}.Call(0))).with(wasmbin.SectionGlobal, copies(n, wasmbin.Buffer{wasmbin.TypeI32, 1, wasmbin.OpI32Const, 0, wasmbin.OpEnd})...)
	}},
	{"wide calls", 100_000, func(n int) sections {
		return program(0, repeat(wasmbin.MaxArity, loadZero), repeat(n, wasmbin.Buffer{}.Call(1)), wasmbin.Buffer{wasmbin.OpReturn}).
			with(wasmbin.SectionType, wideType(wasmbin.MaxArity)).with(wasmbin.SectionFunction, wasmbin.Buffer{1}).with(wasmbin.SectionCode, body(0, wasmbin.Buffer{wasmbin.OpUnreachable}))
	}},
}

func TestSlowToCompileIsRefused(t *testing.T) {
	for _, shape := range slowShapes {
		if _, err := Rewrite(shape.build(shape.tooMany / 50).encode()); err != nil {
			t.Errorf("%s, a fiftieth: %v", shape.name, err)
		}
		if _, err := Rewrite(shape.build(shape.tooMany).encode()); err == nil || !strings.Contains(err.Error(), "too complex") {
			t.Errorf("%s: got %v, want too complex", shape.name, err)
		}
	}
}

func TestEffortAddsUpOverFunctions(t *testing.T) {
	heavy := body(0, repeat(30_000, wasmbin.Buffer{wasmbin.OpBlock, wasmbin.TypeEmpty, wasmbin.OpEnd}))
	withHeavy := func(n int) wasmbin.Buffer {
		return program(0).with(wasmbin.SectionFunction, copies(n, wasmbin.Buffer{0})...).with(wasmbin.SectionCode, copies(n, heavy)...).encode()
	}
	rewrite(t, withHeavy(2))
	checkRefusals(t, []refusal{{"module is too complex", withHeavy(40)}})
}

// A miscounted instruction would add up over a long function, and either hide
// a deep stack or refuse ordinary code.
func TestStackChangeMatchesValidCode(t *testing.T) {
	t.Parallel()
	h := newHost(t, interpreter())
	checked := 0
	for _, file := range specFiles(t, "v2/testdata/*.wasm") {
		wasm := readFile(t, file)
		m := newModule()
		if m.readSections(&wasmbin.Reader{Data: wasm, Pos: len(wasmbin.Magic + wasmbin.CoreVersion)}) != nil || h.validate(t, wasm) != nil {
			continue
		}
		for index, code := range bodies(wasm) {
			sig := m.Types[m.Functions[int(m.importedFunctions)+index]]
			f := function{Decoder: wasmbin.Decoder{Reader: code, Spaces: &m.Spaces}}
			f.copyLocals(sig)
			var in wasmbin.Instruction
			height := 0
			for f.Next(&in); in.Op >= wasmbin.OpCall; f.Next(&in) {
				height += stackChange(&in)
			}
			if in.Op != wasmbin.OpEnd {
				continue // it branches
			}
			if checked++; height != int(sig.Results) {
				t.Errorf("%s: function %d leaves %d values, want %d", file, index, height, sig.Results)
			}
		}
	}
	if checked < 1000 {
		t.Errorf("only %d functions checked", checked)
	}
}

// bodies returns a reader for each function of a valid module.
func bodies(wasm []byte) (found []*wasmbin.Reader) {
	r := &wasmbin.Reader{Data: wasm, Pos: len(wasmbin.Magic + wasmbin.CoreVersion)}
	for r.More() {
		id, section := r.Byte(), wasmbin.Reader{Data: r.Bytes(r.U32())}
		if id == wasmbin.SectionCode {
			for range section.U32() {
				found = append(found, &wasmbin.Reader{Data: section.Bytes(section.U32())})
			}
		}
	}
	return found
}

// BenchmarkLargestAccepted compiles the largest function of each slow shape
// that Rewrite lets through. Each should take no more than about
// maxFunctionEffort and maxFunctionMemory.
func BenchmarkLargestAccepted(b *testing.B) {
	for _, shape := range slowShapes {
		b.Run(shape.name, func(b *testing.B) {
			n := sort.Search(shape.tooMany, func(n int) bool {
				_, err := Rewrite(shape.build(n + 1).encode())
				return err != nil
			})
			metered, h := rewrite(b, shape.build(n).encode()), newHost(b, compiler())
			runtime.GC()
			b.ReportAllocs()
			for b.Loop() {
				if err := h.validate(b, metered); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(n), "n")
		})
	}
}
