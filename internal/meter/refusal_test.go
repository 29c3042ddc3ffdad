package meter

import (
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero/api"

	"github.com/rita-host/rita-host/internal/limit"
	"github.com/rita-host/rita-host/internal/wasmbin"
)

type refusal struct {
	want string // part of the error
	wasm wasmbin.Buffer
}

func checkRefusals(t *testing.T, cases []refusal) {
	t.Helper()
	for i, c := range cases {
		if _, err := Rewrite(c.wasm); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("case %d: got %v, want an error with %q", i, err, c.want)
		}
	}
}

func withCode(code ...byte) wasmbin.Buffer { return program(1, code).encode() }

func withEntry(id byte, entry ...byte) wasmbin.Buffer { return program(0).with(id, entry).encode() }

func onlyEntry(id byte, entry ...byte) wasmbin.Buffer { return sections{id: {entry}}.encode() }

func copies(n int, entry wasmbin.Buffer) []wasmbin.Buffer {
	return slices.Repeat([]wasmbin.Buffer{entry}, n)
}

func TestGuestCannotUseAdditions(t *testing.T) {
	checkRefusals(t, []refusal{
		{"global index 0", withCode(wasmbin.OpI32Const, 0, wasmbin.OpGlobalSet, 0)},
		{"global index 0", withCode(wasmbin.OpGlobalGet, 0, wasmbin.OpDrop)},
		{"global index 0", withEntry(wasmbin.SectionExport, 1, 'g', wasmbin.KindGlobal, 0)},
		{"global index 1", withEntry(wasmbin.SectionGlobal, wasmbin.TypeI32, 0, wasmbin.OpGlobalGet, 1, wasmbin.OpEnd)},
		{"global index 0", withEntry(wasmbin.SectionData, dataActive, wasmbin.OpGlobalGet, 0, wasmbin.OpEnd, 0)},
		{"function index 1", withCode(wasmbin.OpCall, 1)},
		{"function index 4294967295", withCode(wasmbin.Buffer{}.Call(1<<32 - 1)...)},
		{"function index 1", withCode(wasmbin.OpRefFunc, 1, wasmbin.OpDrop)},
		{"function index 1", withEntry(wasmbin.SectionExport, 1, 'f', wasmbin.KindFunction, 1)},
		{"function index 1", withEntry(wasmbin.SectionStart, 1)},
		{"function index 1", withEntry(wasmbin.SectionElement, elementInactive, 0, 1, 1)},
		{"function index 1", withEntry(wasmbin.SectionGlobal, wasmbin.TypeFuncref, 0, wasmbin.OpRefFunc, 1, wasmbin.OpEnd)},
		{"undeclared function 1", program(0, wasmbin.Buffer{wasmbin.OpRefFunc, 1, wasmbin.OpDrop}).withFunction(0).encode()},
		{"type index 1", withCode(wasmbin.OpBlock, 1, wasmbin.OpEnd)},
		{"type index 1", withCode(wasmbin.OpI32Const, 0, wasmbin.OpCallIndirect, 1, 0)},
		{"type index 1", withEntry(wasmbin.SectionFunction, 1)},
		{"type index 1", withEntry(wasmbin.SectionImport, 1, 'm', 1, 'f', wasmbin.KindFunction, 1)},
		{"local index 1", withCode(wasmbin.OpLocalGet, 1, wasmbin.OpDrop)},
		{"label index 1", withCode(wasmbin.OpBr, 1)},
		{"reserved for the host", withEntry(wasmbin.SectionImport, wasmbin.Buffer{}.Name(TickModule).Name(TickName).Raw(wasmbin.KindFunction, 0)...)},
		{"padded", withCode(wasmbin.OpPrefixVector, 0x80|wasmbin.VectorConst, 0)},
	})
}

func TestLaterFeaturesAreNamed(t *testing.T) {
	checkRefusals(t, []refusal{
		{"threads", withCode(0xfe, 3, 0)},
		{"threads", onlyEntry(wasmbin.SectionMemory, wasmbin.LimitsShared|wasmbin.LimitsHaveMax, 1, 1)},
		{"tail calls", withCode(0x12, 0)},
		{"exception handling", withCode(0x1f, wasmbin.TypeEmpty, 0, wasmbin.OpEnd)},
		{"exception handling", program(0).encode().Raw(wasmbin.SectionTag, 1, 0)},
		{"exception handling", withEntry(wasmbin.SectionImport, 1, 'm', 1, 't', wasmbin.KindTag, 0, 0)},
		{"GC", withCode(wasmbin.OpPrefixGC, 0, 0)},
		{"GC", withEntry(wasmbin.SectionType, 0x5f, 0)},
		{"GC", withEntry(wasmbin.SectionType, wasmbin.TypeFunc, 1, 0x6e, 0)},
		{"typed function references", withCode(wasmbin.OpRefNull, 0, wasmbin.OpDrop)},
		{"typed function references", withEntry(wasmbin.SectionTable, 0x63, 0, 0, 0)},
		{"memory64", onlyEntry(wasmbin.SectionMemory, wasmbin.Limits64, 1)},
		{"custom page sizes", onlyEntry(wasmbin.SectionMemory, wasmbin.LimitsPageSize, 1, 0)},
		{"multi-memory", withEntry(wasmbin.SectionMemory, 0, 1)},
		{"multi-memory", withCode(wasmbin.OpMemorySize, 1, wasmbin.OpDrop)},
		{"multi-memory", withCode(wasmbin.OpI32Const, 0, wasmbin.OpFirstLoad, 0x42, 1, 0, wasmbin.OpDrop)},
		{"relaxed SIMD", withCode(wasmbin.OpPrefixVector, 0x80, 2)},
		{"wide arithmetic", withCode(wasmbin.OpPrefixMisc, wasmbin.MiscFirstWide)},
		{"extended constant", withEntry(wasmbin.SectionGlobal, wasmbin.TypeI32, 0, wasmbin.OpI32Const, 1, wasmbin.OpI32Const, 1, wasmbin.OpI32Add, wasmbin.OpEnd)},
		{"component", wasmbin.Buffer(wasmbin.Magic + "\x0d\x00\x01\x00")},
		{"binary version", wasmbin.Buffer(wasmbin.Magic + "\x02\x00\x00\x00")},
		{"not a Wasm module", wasmbin.Buffer("(module (func))")},
		{"instruction 0xc5 is not", withCode(0xc5)},
		{"instruction 0xfc 0x12 is not", withCode(wasmbin.OpPrefixMisc, 0x12)},
		{"instruction 0xfd 0x9a is not", withCode(wasmbin.OpPrefixVector, 0x9a, 1)},
	})
}

func TestLimits(t *testing.T) {
	over := func(id byte, limit int, entry ...byte) wasmbin.Buffer {
		return program(0).with(id, copies(limit+1, entry)...).encode()
	}
	halfOfEntries := wasmbin.Buffer{elementInactive, 0}.Sized(make([]byte, maxTableEntries/2+1))
	checkRefusals(t, []refusal{
		{"bytes, over the limit", make(wasmbin.Buffer, limit.ModuleSize+1)},
		{"types, over", over(wasmbin.SectionType, maxTypes, wasmbin.TypeFunc, 0, 0)},
		{"imports, over", over(wasmbin.SectionImport, maxImports, 1, 'm', 1, 'f', wasmbin.KindFunction, 0)},
		{"functions, over", over(wasmbin.SectionFunction, maxFunctions, 0)},
		{"globals, over", over(wasmbin.SectionGlobal, maxGlobals, wasmbin.TypeI32, 0, wasmbin.OpI32Const, 0, wasmbin.OpEnd)},
		{"exports, over", over(wasmbin.SectionExport, maxExports, 1, 'f', wasmbin.KindFunction, 0)},
		{"data segments, over", over(wasmbin.SectionData, wasmbin.MaxSegments, dataPassive, 0)},
		{"element segments, over", over(wasmbin.SectionElement, wasmbin.MaxSegments, elementInactive, 0, 0)},
		{"entries in element segments, over", over(wasmbin.SectionElement, 1, halfOfEntries...)},
		{"tables, over", over(wasmbin.SectionTable, maxTables, wasmbin.TypeFuncref, 0, 0)},
		{"table entries, over", over(wasmbin.SectionTable, 1, wasmbin.Buffer{wasmbin.TypeFuncref, 0}.U32(maxTableEntries/2+1)...)},
		{"parameters in a type, over", withEntry(wasmbin.SectionType, wideType(wasmbin.MaxArity+1)...)},
		{"bytes in a name, over", withEntry(wasmbin.SectionExport, wasmbin.Buffer{}.Sized(make([]byte, wasmbin.MaxNameSize+1)).Raw(wasmbin.KindFunction, 0)...)},
		{"locals, over", program(maxLocals + 1).encode()},
		{"bytes in a function, over", withCode(repeat(wasmbin.MaxFunctionSize, wasmbin.Buffer{wasmbin.OpNop})...)},
		{"do not fit", wasmbin.Buffer(wasmbin.Magic + wasmbin.CoreVersion).Raw(wasmbin.SectionElement).Sized(wasmbin.Buffer{}.U32(1 << 31))},
	})
}

func TestTablesCannotGrowPastTheLimit(t *testing.T) {
	grow := func(table byte) wasmbin.Buffer {
		return wasmbin.Buffer{wasmbin.OpRefNull, wasmbin.TypeFuncref}.Get(0).Raw(wasmbin.OpPrefixMisc, wasmbin.MiscTableGrow, table)
	}
	s := program(0, grow(0), grow(1)).with(wasmbin.SectionTable, wasmbin.Buffer{wasmbin.TypeFuncref, 0, 0}, wasmbin.Buffer{wasmbin.TypeFuncref, wasmbin.LimitsHaveMax, 0}.U32(1<<32-1))
	s[wasmbin.SectionType] = []wasmbin.Buffer{{wasmbin.TypeFunc, 1, wasmbin.TypeI32, 2, wasmbin.TypeI32, wasmbin.TypeI32}}
	guest := newHost(t, interpreter()).start(t, rewrite(t, s.encode()))
	for _, step := range []struct {
		by   uint64
		want int32
	}{{maxTableEntries / 2, 0}, {1, -1}} {
		got, err := guest.ExportedFunction("run").Call(t.Context(), step.by)
		if err != nil || api.DecodeI32(got[0]) != step.want || api.DecodeI32(got[1]) != step.want {
			t.Errorf("growing both tables by %d gives %v, %v; want %d", step.by, got, err, step.want)
		}
	}
}
