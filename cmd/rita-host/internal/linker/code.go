package linker

import (
	"errors"
	"fmt"

	"github.com/rita-host/rita-host/internal/limit"
	"github.com/rita-host/rita-host/internal/wasmbin"
)

// relocate returns a function's body with the output's indexes.
func (out *output) relocate(f function) wasmbin.Buffer {
	o := f.object
	r := &wasmbin.Reader{Data: o.bodies[int(f.index)-len(o.functionImports)]}
	d := wasmbin.Decoder{Reader: r, Spaces: &o.Spaces, Locals: o.Types[o.Functions[f.index]].Params}
	for range r.Count(limit.ModuleSize, "declarations of locals") {
		d.Locals += r.U32()
		r.ValueType()
	}
	code := append(make(wasmbin.Buffer, 0, len(r.Data)), r.Since(0)...)
	var in wasmbin.Instruction
	for r.More() {
		if d.Next(&in); r.Err == nil {
			code = out.appendInstruction(code, o, r, &in)
		}
	}
	if r.Err != nil {
		out.err = errors.Join(out.err, fmt.Errorf("%s: function %d: %w", o.name, f.index, r.Err))
	}
	return code
}

func (out *output) appendInstruction(code wasmbin.Buffer, o *object, r *wasmbin.Reader, in *wasmbin.Instruction) wasmbin.Buffer {
	switch in.Op {
	case wasmbin.OpCall:
		return code.Call(out.indexOf(function{o, in.Operand}))
	case wasmbin.OpCallIndirect:
		operands := wasmbin.Reader{Data: in.Raw[1:]}
		return code.Raw(in.Op).U32(out.typeOf(o.signatures[operands.U32()])).U32(0)
	case wasmbin.OpGlobalGet, wasmbin.OpGlobalSet:
		g := out.program.globals[o][in.Operand]
		if g.isVariable {
			return code.Raw(in.Op).U32(uint32(g.value))
		}
		if in.Op == wasmbin.OpGlobalGet {
			return code.I32Const(g.value)
		}
	case wasmbin.OpMemoryGrow:
		if grow, ok := out.program.lookup(o, out.options.Grow); ok && grow.object != o {
			return code.Call(out.indexOf(grow))
		}
		return code.Raw(in.Raw...)
	default:
		if !hasOtherIndex(in) {
			return code.Raw(in.Raw...)
		}
	}
	r.Failf("cannot link the instruction % x", in.Raw)
	return code
}

// hasOtherIndex reports whether an instruction has an index that the linker does not change.
func hasOtherIndex(in *wasmbin.Instruction) bool {
	switch in.Op {
	case wasmbin.OpBlock, wasmbin.OpLoop, wasmbin.OpIf:
		return !wasmbin.IsShortNegative(in.Raw[1])
	case wasmbin.OpPrefixMisc:
		return in.Suffix > wasmbin.MiscLastTruncate && in.Suffix != wasmbin.MiscMemoryCopy && in.Suffix != wasmbin.MiscMemoryFill
	}
	return in.Op == wasmbin.OpRefFunc
}
