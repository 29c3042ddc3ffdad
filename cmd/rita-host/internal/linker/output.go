package linker

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rita-host/rita-host/internal/wasmbin"
)

// output is a module under construction. A function gets its index when it is first used,
// and its code is written last.
type output struct {
	program  *Program
	options  Options
	sections [wasmbin.SectionTag]wasmbin.Vector
	types    map[string]uint32
	imports  map[symbol]uint32
	indexes  map[function]uint32
	defined  []definition
	err      error
}

// definition is a function of the output. It has a source or, if the linker made it, code.
type definition struct {
	signature string
	source    function
	code      wasmbin.Buffer
}

func newOutput(p *Program, options Options) *output {
	out := &output{
		program: p, options: options,
		types: map[string]uint32{}, imports: map[symbol]uint32{}, indexes: map[function]uint32{},
	}
	for _, o := range p.objects {
		for i, name := range o.functionImports {
			if _, seen := out.imports[name]; !seen && name.module != "env" && !slices.Contains(options.Omit, name.name) {
				out.imports[name] = out.sections[wasmbin.SectionImport].Add(wasmbin.Buffer{}.Name(name.module).Name(name.name).
					Raw(wasmbin.KindFunction).U32(out.typeOf(function{o, uint32(i)}.signature())))
			}
		}
	}
	return out
}

func (out *output) typeOf(signature string) uint32 {
	index, ok := out.types[signature]
	if !ok {
		index = out.sections[wasmbin.SectionType].Add([]byte(signature))
		out.types[signature] = index
	}
	return index
}

// indexOf returns a function's index in the output, and adds the function if it is new.
func (out *output) indexOf(f function) uint32 {
	index, ok := out.indexes[f]
	if !ok {
		index = out.resolve(f)
		out.indexes[f] = index
	}
	return index
}

func (out *output) resolve(f function) uint32 {
	if !f.isImport() {
		return out.define(definition{signature: f.signature(), source: f})
	}
	name := f.symbol()
	if index, ok := out.imports[name]; ok {
		return index
	}
	target, ok := out.program.lookup(f.object, name.name)
	if !ok || name.module != "env" {
		return out.define(definition{signature: f.signature(), source: f, code: wasmbin.Buffer{wasmbin.OpUnreachable}})
	}
	if target.signature() != f.signature() {
		out.err = errors.Join(out.err, fmt.Errorf("%s imports %s with another type than it has in %s", f.object.name, name.name, target.object.name))
	}
	return out.indexOf(target)
}

func (out *output) define(d definition) uint32 {
	out.defined = append(out.defined, d)
	return uint32(len(out.imports) + len(out.defined) - 1)
}

func (out *output) export(name string, kind byte, index uint32) {
	out.sections[wasmbin.SectionExport].Add(wasmbin.Buffer{}.Name(name).Raw(kind).U32(index))
}

// exportCode exports a new function with no parameters and no results.
func (out *output) exportCode(name string, code wasmbin.Buffer) {
	signature := string([]byte{wasmbin.TypeFunc, 0, 0})
	out.export(name, wasmbin.KindFunction, out.define(definition{signature: signature, code: code.Raw(wasmbin.OpNop)}))
}

// addTable adds the program's table, with a segment for each run of entries.
func (out *output) addTable() {
	p := out.program
	out.sections[wasmbin.SectionTable].Add(wasmbin.Buffer{wasmbin.TypeFuncref, wasmbin.LimitsHaveMax}.U32(p.tableSize).U32(p.tableSize))
	var run wasmbin.Vector
	for slot := range p.tableSize + 1 {
		if f, ok := p.table[slot]; ok {
			run.Add(wasmbin.Buffer{}.U32(out.indexOf(f)))
		} else if run.Count > 0 {
			out.sections[wasmbin.SectionElement].Add(activeSegment(slot - run.Count).U32(run.Count).Raw(run.Entries...))
			run = wasmbin.Vector{}
		}
	}
}

func (out *output) addData(address uint32, content []byte) {
	out.sections[wasmbin.SectionData].Add(activeSegment(address).Sized(content))
}

func activeSegment(offset uint32) wasmbin.Buffer {
	return wasmbin.Buffer{0}.I32Const(int32(offset)).Raw(wasmbin.OpEnd)
}

func (out *output) encode(pages uint32, variables []int32) ([]byte, error) {
	// Writing a function may add others.
	for i := 0; i < len(out.defined); i++ {
		d := out.defined[i]
		const noLocals = 0
		body := wasmbin.Buffer{noLocals}.Raw(d.code...).Raw(wasmbin.OpEnd)
		if d.code == nil {
			body = out.relocate(d.source)
		}
		out.sections[wasmbin.SectionFunction].Add(wasmbin.Buffer{}.U32(out.typeOf(d.signature)))
		out.sections[wasmbin.SectionCode].Add(wasmbin.Buffer{}.Sized(body))
	}
	out.sections[wasmbin.SectionMemory].Add(wasmbin.Buffer{0}.U32(pages))
	for _, value := range variables {
		out.sections[wasmbin.SectionGlobal].Add(wasmbin.Buffer{wasmbin.TypeI32, 1}.I32Const(value).Raw(wasmbin.OpEnd))
	}
	if out.err != nil {
		return nil, out.err
	}
	module := wasmbin.Buffer(wasmbin.Magic + wasmbin.CoreVersion)
	for _, id := range wasmbin.SectionOrder {
		module = module.Section(id, out.sections[id])
	}
	return module.Raw(wasmbin.SectionCustom).Sized(out.names()), nil
}

// names returns the name section, for stack traces. A function has the name under which it
// was exported or imported, or else that of its input.
func (out *output) names() wasmbin.Buffer {
	const functionNames = 1
	exported := map[function]string{}
	for _, o := range out.program.objects {
		for _, name := range slices.Sorted(maps.Keys(o.exports)) {
			exported[function{o, o.exports[name]}] = name
		}
	}
	var names wasmbin.Vector
	for i, d := range out.defined {
		name, ok := exported[d.source]
		switch {
		case ok:
		case d.source.object == nil:
			continue
		case d.source.isImport():
			name = "missing " + d.source.symbol().name
		default:
			name = d.source.object.name
		}
		names.Add(wasmbin.Buffer{}.U32(uint32(len(out.imports) + i)).Name(name))
	}
	return wasmbin.Buffer{}.Name("name").Section(functionNames, names)
}
