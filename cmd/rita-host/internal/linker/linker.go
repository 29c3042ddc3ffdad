// Package linker links a Wasm program and its shared libraries into one module.
//
// It follows the dynamic linking convention of WebAssembly's tool-conventions, as far as
// the JavaScript engine needs it. The inputs must be trusted.
package linker

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rita-host/rita-host/internal/wasmbin"
)

const (
	pageSize        = 1 << 16
	memoryAlignment = 16
)

// Input is a module to link.
type Input struct {
	// Name identifies the input in errors and stack traces.
	Name string
	Wasm []byte
}

// Program is a main module and its libraries, each with its place in the memory and the table.
type Program struct {
	objects []*object // the main module first
	// globals has what each global of each object becomes.
	globals map[*object][]operand
	// variables holds the initial values of the output's globals. The first is the stack pointer.
	variables []int32
	table     map[uint32]function
	tableSize uint32
	memoryEnd uint32
}

// function is an entry of an object's index space.
type function struct {
	object *object
	index  uint32
}

func (f function) isImport() bool    { return int(f.index) < len(f.object.functionImports) }
func (f function) symbol() symbol    { return f.object.functionImports[f.index] }
func (f function) signature() string { return f.object.signatures[f.object.Functions[f.index]] }

// operand is the index of a global of the output, or a constant.
type operand struct {
	isVariable bool
	value      int32
}

// New lays out a program. The main module defines the memory, the table and, as its first
// global, the stack pointer. The libraries' data follows its initial memory, so its
// allocator must take any further memory from memory.grow.
func New(main Input, libraries ...Input) (*Program, error) {
	p := &Program{globals: map[*object][]operand{}, table: map[uint32]function{}}
	for _, in := range append([]Input{main}, libraries...) {
		o, err := parse(in)
		if err != nil {
			return nil, err
		}
		o.memoryBase, o.tableBase = p.allocate(o.memorySize), p.tableSize
		p.tableSize += o.tableSize
		p.objects = append(p.objects, o)
	}
	for _, o := range p.objects {
		for _, segment := range o.elements {
			for i, index := range segment.functions {
				p.table[o.tableBase+segment.offset+uint32(i)] = function{o, index}
			}
		}
		if err := p.placeGlobals(o); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *Program) allocate(size uint32) (address uint32) {
	address = p.memoryEnd
	p.memoryEnd += (size + memoryAlignment - 1) / memoryAlignment * memoryAlignment
	return address
}

func (p *Program) placeGlobals(o *object) error {
	for _, name := range o.globalImports {
		var g operand
		switch {
		case name == symbol{"env", "__stack_pointer"}:
			g.isVariable = true
		case name == symbol{"env", "__memory_base"}:
			g.value = int32(o.memoryBase)
		case name == symbol{"env", "__table_base"}:
			g.value = int32(o.tableBase)
		case name == symbol{"GOT.mem", "errno"}: // The main module does not export its own.
			g.value = int32(p.allocate(4))
		case name.module == "GOT.func": // A missing function has the null address, where a call traps.
			if f, ok := p.lookup(o, name.name); ok {
				g.value, p.table[p.tableSize] = int32(p.tableSize), f
				p.tableSize++
			}
		default:
			return fmt.Errorf("%s: cannot link the global %s.%s", o.name, name.module, name.name)
		}
		p.globals[o] = append(p.globals[o], g)
	}
	for _, defined := range o.globals {
		g := operand{value: defined.value}
		if defined.mutable {
			g = operand{isVariable: true, value: int32(len(p.variables))}
			p.variables = append(p.variables, defined.value)
		}
		p.globals[o] = append(p.globals[o], g)
	}
	return nil
}

// lookup finds an exported function in the main module, then in from, and then in any library.
func (p *Program) lookup(from *object, name string) (function, bool) {
	for _, o := range append([]*object{p.objects[0], from}, p.objects[1:]...) {
		if index, ok := o.exports[name]; ok {
			return function{o, index}, true
		}
	}
	return function{}, false
}

// Options says what a linked module exports and imports. Functions that neither an export
// nor the table leads to are left out.
type Options struct {
	// Exports maps each name to export to the name under which an input exports the function.
	Exports map[string]string
	// Omit names imports that the module does without. Calling one traps, as does calling a
	// function of "env" that no input exports.
	Omit []string
	// Grow, if set, names a library's function that replaces memory.grow in the other inputs.
	Grow string
}

// Relocate is an export of a module that [Program.Link] returns. It prepares the libraries'
// data, and must run before any of their functions.
const Relocate = "relocate"

// Link returns the program as a module that has not yet run. It also exports "memory",
// [Relocate], and what [Program.Snapshot] reads.
func (p *Program) Link(options Options) ([]byte, error) {
	out, err := p.output(options)
	if err != nil {
		return nil, err
	}
	for _, o := range p.objects {
		for _, segment := range o.data {
			out.addData(o.memoryBase+segment.offset, segment.content)
		}
	}
	for i := range p.variables {
		out.export(variableName(i), wasmbin.KindGlobal, uint32(i))
	}
	var calls wasmbin.Buffer
	for _, o := range p.objects[1:] {
		if o.start != nil {
			calls = calls.Call(out.indexOf(function{o, *o.start}))
		}
		for _, name := range []string{"__wasm_apply_data_relocs", "__wasm_call_ctors"} {
			if index, ok := o.exports[name]; ok {
				calls = calls.Call(out.indexOf(function{o, index}))
			}
		}
	}
	out.exportCode(Relocate, calls)
	return out.encode((p.memoryEnd+pageSize-1)/pageSize, p.variables)
}

// output starts a module with the program's table and the exports.
func (p *Program) output(options Options) (*output, error) {
	out := newOutput(p, options)
	out.export("memory", wasmbin.KindMemory, 0)
	for _, name := range slices.Sorted(maps.Keys(options.Exports)) {
		f, ok := p.lookup(p.objects[0], options.Exports[name])
		if !ok {
			return nil, fmt.Errorf("no input exports %s", options.Exports[name])
		}
		out.export(name, wasmbin.KindFunction, out.indexOf(f))
	}
	out.addTable()
	return out, nil
}
