package linker

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/rita-host/rita-host/internal/limit"
	"github.com/rita-host/rita-host/internal/wasmbin"
)

// object is a parsed input.
type object struct {
	wasmbin.Spaces
	name       string
	signatures []string // the encoding of each type

	functionImports, globalImports []symbol
	globals                        []global
	bodies                         [][]byte
	exports                        map[string]uint32 // of functions
	start                          *uint32
	elements                       []elementSegment
	data                           []dataSegment

	// The bytes and table entries that the object needs, and where the layout puts them.
	memorySize, tableSize uint32
	memoryBase, tableBase uint32
}

// symbol names an import.
type symbol struct{ module, name string }

// global is a defined global. All have the type i32.
type global struct {
	mutable bool
	value   int32
}

// The offset of a segment is relative to its object's base.
type (
	elementSegment struct {
		offset    uint32
		functions []uint32
	}
	dataSegment struct {
		offset  uint32
		content []byte
	}
)

func parse(in Input) (*object, error) {
	const header = wasmbin.Magic + wasmbin.CoreVersion
	if !bytes.HasPrefix(in.Wasm, []byte(header)) {
		return nil, errors.New(in.Name + " is not a Wasm module")
	}
	o := &object{name: in.Name, exports: map[string]uint32{}}
	r := &wasmbin.Reader{Data: in.Wasm, Pos: len(header)}
	for r.More() {
		id := r.Byte()
		r.Sized(func(r *wasmbin.Reader) { o.readSection(id, r) })
	}
	if len(o.functionImports)+len(o.bodies) != len(o.Functions) {
		r.Malformed("the numbers of functions and of bodies differ")
	}
	if r.Err != nil {
		return nil, fmt.Errorf("%s: %w", in.Name, r.Err)
	}
	return o, nil
}

func (o *object) readSection(id byte, r *wasmbin.Reader) {
	switch id {
	case wasmbin.SectionCustom:
		o.readCustom(r)
	case wasmbin.SectionStart:
		o.start = new(r.Index(o.FunctionCount(), "function"))
	case wasmbin.SectionDataCount:
		r.U32()
	default:
		for range r.Count(limit.ModuleSize, "entries") {
			o.readEntry(id, r)
		}
	}
}

// readCustom reads a library's sizes, which include the memory that starts as zeros.
func (o *object) readCustom(r *wasmbin.Reader) {
	const memoryInfo = 1
	if r.Name() == "dylink.0" && r.Byte() == memoryInfo {
		r.Sized(func(r *wasmbin.Reader) {
			o.memorySize = r.U32()
			if 1<<r.U32() > memoryAlignment {
				r.Failf("the data needs an alignment of over %d bytes", memoryAlignment)
			}
			o.tableSize = r.U32()
			r.SkipRest()
		})
	}
	r.SkipRest()
}

func (o *object) readEntry(section byte, r *wasmbin.Reader) {
	switch section {
	case wasmbin.SectionType:
		start := r.Pos
		o.Types = append(o.Types, r.Signature())
		o.signatures = append(o.signatures, string(r.Since(start)))
	case wasmbin.SectionImport:
		o.readImport(r)
	case wasmbin.SectionFunction:
		o.Functions = append(o.Functions, r.Index(o.TypeCount(), "type"))
	case wasmbin.SectionTable:
		o.Tables++
		o.tableSize = r.TableType().Initial
	case wasmbin.SectionMemory:
		o.Memories++
		pages, _ := r.Limits()
		o.memorySize = pages * pageSize
	case wasmbin.SectionGlobal:
		o.Globals++
		o.globals = append(o.globals, global{mutable: r.GlobalType(), value: readConstant(r)})
	case wasmbin.SectionExport:
		if name, kind, index := r.Name(), r.Byte(), r.U32(); kind == wasmbin.KindFunction {
			o.exports[name] = r.InRange(index, o.FunctionCount(), "function")
		}
	case wasmbin.SectionElement:
		segment := elementSegment{offset: readSegmentOffset(r)}
		for range r.Count(limit.ModuleSize, "elements") {
			segment.functions = append(segment.functions, r.Index(o.FunctionCount(), "function"))
		}
		o.elements = append(o.elements, segment)
		o.tableSize = max(o.tableSize, segment.offset+uint32(len(segment.functions)))
	case wasmbin.SectionCode:
		o.bodies = append(o.bodies, r.Bytes(r.U32()))
	case wasmbin.SectionData:
		segment := dataSegment{offset: readSegmentOffset(r), content: r.Bytes(r.U32())}
		o.data = append(o.data, segment)
		o.memorySize = max(o.memorySize, segment.offset+uint32(len(segment.content)))
	default:
		r.Failf("cannot link section %d", section)
	}
}

func (o *object) readImport(r *wasmbin.Reader) {
	name := symbol{r.Name(), r.Name()}
	switch kind := r.Byte(); kind {
	case wasmbin.KindFunction:
		o.functionImports = append(o.functionImports, name)
		o.Functions = append(o.Functions, r.Index(o.TypeCount(), "type"))
	case wasmbin.KindTable:
		o.Tables++
		r.TableType()
	case wasmbin.KindMemory:
		o.Memories++
		r.Limits()
	case wasmbin.KindGlobal:
		o.Globals++
		o.globalImports = append(o.globalImports, name)
		r.GlobalType()
	default:
		r.UnknownKind(kind)
	}
}

func readSegmentOffset(r *wasmbin.Reader) uint32 {
	if r.U32() != 0 {
		r.Failf("cannot link a segment that is not active")
	}
	return uint32(readConstant(r))
}

// readConstant evaluates a sum of i32 constants. A global in it is the object's base, which
// counts as 0.
func readConstant(r *wasmbin.Reader) (sum int32) {
	for r.Err == nil {
		switch op := r.Byte(); op {
		case wasmbin.OpEnd:
			return sum
		case wasmbin.OpI32Const:
			sum += r.I32()
		case wasmbin.OpGlobalGet:
			r.U32()
		case wasmbin.OpI32Add:
		default:
			r.Failf("cannot link instruction %#x in a constant", op)
		}
	}
	return 0
}
