package meter

import (
	"runtime"
	"sort"
	"strings"
	"testing"
)

func wideType(arity int) buffer {
	values := repeat(arity, buffer{typeI32})
	return buffer{typeFunc}.sized(values).sized(values)
}

var loadZero = buffer{}.i32Const(0).raw(opFirstLoad, 2, 0)

// keepingLive is a program that holds a different value in each local across code.
func keepingLive(locals int, code ...buffer) sections {
	parts := []buffer{each(locals, func(i uint32) buffer { return buffer{}.raw(loadZero...).set(i) })}
	parts = append(parts, code...)
	parts = append(parts, each(locals, func(i uint32) buffer { return buffer{}.i32Const(0).get(i).raw(opFirstStore, 2, 0) }))
	return program(uint32(locals), parts...)
}

// slowShape is a kind of module that wazero compiles slowly for its size.
type slowShape struct {
	name    string
	tooMany int
	build   func(n int) sections
}

var slowShapes = []slowShape{
	{"blocks", 100_000, func(n int) sections { return keepingLive(1, repeat(n, buffer{opBlock, typeEmpty, opEnd})) }},
	{"loops", 20_000, func(n int) sections {
		return keepingLive(1, repeat(n, buffer{opLoop, typeEmpty}.get(0).raw(opBrIf, 0, opEnd)))
	}},
	{"br_table", 400_000, func(n int) sections {
		return keepingLive(1, buffer{opBlock, typeEmpty}.get(0).raw(opBrTable).sized(make([]byte, n)).raw(0, opEnd))
	}},
	{"loads", 400_000, func(n int) sections { return keepingLive(1, repeat(n, buffer{}.get(0).raw(opFirstLoad, 2, 0).set(0))) }},
	{"locals across ifs", 3000, func(n int) sections { return keepingLive(n, repeat(n, buffer{}.get(0).raw(opIf, typeEmpty, opEnd))) }},
	{"locals that merge", 3000, func(n int) sections {
		exits := each(n, func(i uint32) buffer { return buffer{}.raw(loadZero...).set(i).get(i).raw(opBrIf, 0) })
		return keepingLive(n, buffer{opBlock, typeEmpty}, exits, buffer{opEnd})
	}},
	{"deep operand stack", 50_000, func(n int) sections {
		return program(0, repeat(n+1, loadZero), repeat(n, buffer{opI32Add}), buffer{opFirstLoad, 2, 0, opDrop})
	}},
	{"globals across calls", 10_000, func(n int) sections {
		return program(0, repeat(n, buffer{}.call(0))).with(sectionGlobal, copies(n, buffer{typeI32, 1, opI32Const, 0, opEnd})...)
	}},
	{"wide calls", 100_000, func(n int) sections {
		return program(0, repeat(maxArity, loadZero), repeat(n, buffer{}.call(1)), buffer{opReturn}).
			with(sectionType, wideType(maxArity)).with(sectionFunction, buffer{1}).with(sectionCode, body(0, buffer{opUnreachable}))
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
	heavy := body(0, repeat(30_000, buffer{opBlock, typeEmpty, opEnd}))
	withHeavy := func(n int) buffer {
		return program(0).with(sectionFunction, copies(n, buffer{0})...).with(sectionCode, copies(n, heavy)...).encode()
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
		if m.readSections(&reader{data: wasm, pos: len(magic + coreVersion)}) != nil || h.validate(t, wasm) != nil {
			continue
		}
		for index, code := range bodies(wasm) {
			sig := m.types[m.functions[int(m.importedFunctions)+index]]
			f := function{decoder: decoder{reader: code, module: m}}
			f.copyLocals(sig)
			var in instruction
			height := 0
			for f.next(&in); in.op >= opCall; f.next(&in) {
				height += in.stackChange()
			}
			if in.op != opEnd {
				continue // it branches
			}
			if checked++; height != int(sig.results) {
				t.Errorf("%s: function %d leaves %d values, want %d", file, index, height, sig.results)
			}
		}
	}
	if checked < 1000 {
		t.Errorf("only %d functions checked", checked)
	}
}

// bodies returns a reader for each function of a valid module.
func bodies(wasm []byte) (found []*reader) {
	r := &reader{data: wasm, pos: len(magic + coreVersion)}
	for r.more() {
		id, section := r.byte(), reader{data: r.bytes(r.u32())}
		if id == sectionCode {
			for range section.u32() {
				found = append(found, &reader{data: section.bytes(section.u32())})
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
