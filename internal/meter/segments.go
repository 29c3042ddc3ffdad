package meter

import (
	"encoding/binary"

	"github.com/rita-host/rita-host/internal/wasmbin"
)

// rewriteConstant appends a constant expression to out. In Wasm 2.0 that is
// one instruction and an end.
func (m *module) rewriteConstant(r *wasmbin.Reader, out wasmbin.Buffer) wasmbin.Buffer {
	start := r.Pos
	op := r.Byte()
	switch op {
	case wasmbin.OpRefFunc:
		out = out.Raw(op).U32(m.declareFunction(r))
		start = r.Pos
	case wasmbin.OpGlobalGet:
		r.Index(m.Globals, "global")
	case wasmbin.OpRefNull:
		r.HeapType()
	case wasmbin.OpI32Const:
		r.I32()
	case wasmbin.OpI64Const:
		r.LEB(binary.MaxVarintLen64)
	case wasmbin.OpF32Const:
		r.Bytes(4)
	case wasmbin.OpF64Const:
		r.Bytes(8)
	case wasmbin.OpPrefixVector:
		if r.Byte() != wasmbin.VectorConst {
			r.Malformed("expression is not constant")
		}
		r.Bytes(16)
	case wasmbin.OpPrefixGC:
		r.Unsupported(wasmbin.FeatureGC)
	default:
		r.Malformed("expression is not constant")
	}
	switch r.Byte() {
	case wasmbin.OpEnd:
	case wasmbin.OpI32Const, wasmbin.OpI64Const, wasmbin.OpGlobalGet:
		r.Unsupported(wasmbin.FeatureExtendedConst)
	default:
		r.Malformed("constant expression does not end")
	}
	return out.Raw(r.Since(start)...)
}

// Flags of an element segment.
const (
	elementInactive    = 1
	elementNamesTable  = 2 // of an active segment
	elementExpressions = 4
)

func (m *module) rewriteElements(r *wasmbin.Reader) {
	var total uint64
	m.rewriteEntries(wasmbin.SectionElement, r, r.Count(wasmbin.MaxSegments, "element segments"), func(r *wasmbin.Reader) wasmbin.Buffer {
		flags := r.U32()
		out := m.rewriteElementHeader(r, flags)
		n := r.Count(maxElements, "entries in element segments")
		total += uint64(n)
		r.Within(total, maxElements, "entries in element segments")
		out = out.U32(n)
		for i := uint32(0); i < n && r.Err == nil; i++ {
			if flags&elementExpressions != 0 {
				out = m.rewriteConstant(r, out)
			} else {
				out = out.U32(m.declareFunction(r))
			}
		}
		return out
	})
}

func (m *module) rewriteElementHeader(r *wasmbin.Reader, flags uint32) wasmbin.Buffer {
	if flags >= 2*elementExpressions {
		r.Malformed("unknown kind of element segment")
	}
	out := wasmbin.Buffer{}.U32(flags)
	if flags&elementInactive == 0 {
		if flags&elementNamesTable != 0 {
			out = out.U32(r.Index(m.Tables, "table"))
		}
		out = m.rewriteConstant(r, out)
	}
	start := r.Pos
	switch {
	case flags&(elementInactive|elementNamesTable) == 0: // funcref is implied
	case flags&elementExpressions != 0:
		r.RefType()
	case r.Byte() != wasmbin.KindFunction:
		r.Malformed("unknown kind of element")
	}
	return out.Raw(r.Since(start)...)
}

// Kinds of data segment.
const (
	dataActive = iota
	dataPassive
	dataNamesMemory
)

func (m *module) rewriteData(r *wasmbin.Reader) wasmbin.Buffer {
	kind := r.U32()
	out := wasmbin.Buffer{}.U32(kind)
	switch kind {
	case dataPassive:
	case dataActive:
		out = m.rewriteConstant(r, out)
	case dataNamesMemory:
		out = out.U32(r.Index(m.Memories, "memory"))
		out = m.rewriteConstant(r, out)
	default:
		r.Malformed("unknown kind of data segment")
	}
	return out.Sized(r.Bytes(r.U32()))
}
