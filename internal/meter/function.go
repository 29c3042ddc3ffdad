package meter

import (
	"fmt"

	"github.com/rita-host/rita-host/internal/wasmbin"
)

// frame is an open block, loop or if, or the function itself.
type frame struct {
	op        byte
	signature wasmbin.Signature
	height    int  // of the operand stack below it
	start     int  // offset in the module
	exits     path // the branches to its end
	skipped   path // of an if: the path on which the condition is false
	jumpTable *jumpTable
}

// function copies one function's code and puts charges into it: at its entry,
// at each loop's head, and wherever a path would grow too long.
type function struct {
	wasmbin.Decoder
	module   *module
	out      wasmbin.Buffer
	frames   []frame
	path     path
	effort   effort
	entered  bool         // the entry's charge has been placed
	previous [2]operation // the last two instructions, in order
}

type operation struct {
	op      byte
	operand uint32
}

func (m *module) rewriteCode(r *wasmbin.Reader) {
	n := r.U32()
	if n != m.definedFunctions() {
		r.Malformed("the numbers of functions and of bodies differ")
	}
	if n > 0 {
		m.helper(helperRefill, 0)
	}
	var f function
	var entry wasmbin.Buffer
	for index := m.importedFunctions; index < m.FunctionCount() && r.Err == nil; index++ {
		r.Sized(func(r *wasmbin.Reader) {
			f = function{Decoder: wasmbin.Decoder{Reader: r, Spaces: &m.Spaces}, module: m, out: f.out[:0], frames: f.frames[:0]}
			f.rewrite(m.Types[m.Functions[index]])
		})
		if r.Err != nil {
			r.Err = fmt.Errorf("function %d: %w", index, r.Err)
		}
		entry = entry[:0].Sized(f.out)
		m.vectors[wasmbin.SectionCode].Add(entry)
	}
}

func (f *function) rewrite(sig wasmbin.Signature) {
	f.Within(uint64(len(f.Data)-f.Pos), wasmbin.MaxFunctionSize, "bytes in a function")
	f.copyLocals(sig)
	f.frames = append(f.frames, frame{op: wasmbin.OpBlock, signature: sig})
	var in wasmbin.Instruction
	for len(f.frames) > 0 {
		f.Next(&in)
		if f.checkLabels(&in); f.Err != nil {
			return
		}
		f.countEffort(&in)
		f.step(&in)
		f.previous = [2]operation{f.previous[1], {in.Op, in.Operand}}
	}
	f.checkEstimate()
}

func (f *function) copyLocals(sig wasmbin.Signature) {
	start := f.Pos
	locals := uint64(sig.Params)
	for range f.Count(maxLocals, "declarations of locals") {
		locals += uint64(f.U32())
		f.ValueType()
	}
	f.Within(locals, maxLocals, "locals")
	f.Locals = uint32(locals)
	f.out = f.out.Raw(f.Since(start)...)
}

func (f *function) checkLabels(in *wasmbin.Instruction) {
	if in.Op == wasmbin.OpBr || in.Op == wasmbin.OpBrIf {
		f.InRange(in.Operand, uint32(len(f.frames)), "label")
	}
	for _, label := range in.Labels {
		f.InRange(label, uint32(len(f.frames)), "label")
	}
}

func (f *function) charge() {
	f.out = f.module.charge(f.out)
	f.path, f.entered = path{}, true
	f.effort.blocks += blocksPerIf
	f.effort.calls++
}

func (f *function) step(in *wasmbin.Instruction) {
	// The entry's charge is deferred to the first branch or call. If that is a loop, the
	// loop's charge serves for both.
	branches := in.Op >= wasmbin.OpIf && in.Op <= wasmbin.OpCallIndirect
	if branches && !f.entered || f.path.run+cost(in) > maxRun {
		f.charge()
	}
	switch in.Op {
	case wasmbin.OpBlock, wasmbin.OpLoop, wasmbin.OpIf:
		f.open(in)
	case wasmbin.OpElse, wasmbin.OpEnd:
		f.close(in)
	case wasmbin.OpBr, wasmbin.OpBrIf, wasmbin.OpBrTable, wasmbin.OpReturn, wasmbin.OpUnreachable:
		f.branch(in)
	case wasmbin.OpCall:
		f.out = f.out.Call(f.module.callee(in.Operand))
		f.path = path{afterCall: true}
	case wasmbin.OpCallIndirect:
		f.out = f.out.Raw(in.Raw...)
		f.path = path{afterCall: true}
	default:
		f.path.add(cost(in))
		f.plain(in)
	}
}

func (f *function) open(in *wasmbin.Instruction) {
	f.out = f.out.Raw(in.Raw...)
	opened := frame{op: in.Op, signature: in.Signature, start: f.Pos}
	opened.height = max(f.effort.height-int(in.Signature.Params), 0)
	switch in.Op {
	case wasmbin.OpIf:
		f.path.add(cost(in))
		opened.skipped = f.path
	case wasmbin.OpLoop:
		f.charge()
		if in.Signature == (wasmbin.Signature{}) {
			opened.jumpTable = findJumpTable(f.Decoder)
		}
	}
	f.frames = append(f.frames, opened)
}

func (f *function) close(in *wasmbin.Instruction) {
	top := &f.frames[len(f.frames)-1]
	switch {
	case in.Op == wasmbin.OpElse:
		if top.op != wasmbin.OpIf {
			f.Malformed("else without if")
		}
		top.exits.join(f.path)
		top.op, f.path, top.skipped = wasmbin.OpElse, top.skipped, path{}
	case len(f.frames) == 1:
		f.chargeTail()
		f.frames = f.frames[:0]
	default:
		f.path.join(top.exits)
		f.path.join(top.skipped)
		f.frames = f.frames[:len(f.frames)-1]
	}
	f.out = f.out.Raw(in.Raw...)
}

func (f *function) chargeTail() {
	if f.path.tail > maxTail {
		f.charge()
	}
}

func (f *function) branch(in *wasmbin.Instruction) {
	f.path.add(cost(in))
	switch in.Op {
	case wasmbin.OpBr:
		in.Operand = f.shortcut(in.Operand)
		f.reach(in.Operand)
	case wasmbin.OpBrIf:
		f.reach(in.Operand)
	case wasmbin.OpBrTable:
		for _, label := range in.Labels {
			f.reach(label)
		}
	case wasmbin.OpReturn:
		f.chargeTail()
	}
	if in.Op == wasmbin.OpBr {
		f.out = f.out.Raw(wasmbin.OpBr).U32(in.Operand)
	} else {
		f.out = f.out.Raw(in.Raw...)
	}
	if in.Op != wasmbin.OpBrIf {
		f.path = path{}
	}
}

// reach accounts for a branch to label that is about to be written.
func (f *function) reach(label uint32) {
	switch depth := len(f.frames) - 1 - int(label); {
	case depth == 0:
		f.chargeTail()
	case f.frames[depth].op != wasmbin.OpLoop:
		f.frames[depth].exits.join(f.path)
	}
}

// plain writes an instruction that does not change the flow of control.
func (f *function) plain(in *wasmbin.Instruction) {
	m := f.module
	switch {
	case in.Op == wasmbin.OpRefFunc:
		if !m.declared[in.Operand] {
			f.Malformed(fmt.Sprintf("reference to undeclared function %d", in.Operand))
		}
		f.out = f.out.GlobalGet(m.reference(in.Operand))
	case in.Op == wasmbin.OpMemoryGrow, in.IsMisc(wasmbin.MiscTableGrow): // these may allocate and copy
		f.out = f.out.Raw(in.Raw...).Call(m.tick())
	case in.IsMisc(wasmbin.MiscMemoryFill):
		f.bulk(in, helperFill)
	case in.IsMisc(wasmbin.MiscMemoryCopy):
		f.bulk(in, helperCopy)
	case in.IsMisc(wasmbin.MiscMemoryInit):
		f.bulk(in, helperInit)
	case in.IsMisc(wasmbin.MiscTableFill), in.IsMisc(wasmbin.MiscTableCopy), in.IsMisc(wasmbin.MiscTableInit):
		f.out = f.out.Call(m.helper(helperTable, 0)).Raw(in.Raw...)
	default:
		f.out = f.out.Raw(in.Raw...)
	}
}

func (f *function) bulk(in *wasmbin.Instruction, helper string) {
	if length := f.previous[1]; length.op == wasmbin.OpI32Const && length.operand <= maxInlineSize {
		f.path.add(costInline)
		f.out = f.out.Raw(in.Raw...)
		return
	}
	f.out = f.out.Call(f.module.helper(helper, in.Operand))
}
