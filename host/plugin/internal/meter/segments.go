package meter

import "encoding/binary"

// rewriteConstant appends a constant expression to out. In Wasm 2.0 that is
// one instruction and an end.
func (m *module) rewriteConstant(r *reader, out buffer) buffer {
	start := r.pos
	op := r.byte()
	switch op {
	case opRefFunc:
		out = out.raw(op).u32(m.declareFunction(r))
		start = r.pos
	case opGlobalGet:
		r.index(m.globals, "global")
	case opRefNull:
		r.heapType()
	case opI32Const:
		r.i32()
	case opI64Const:
		r.leb(binary.MaxVarintLen64)
	case opF32Const:
		r.bytes(4)
	case opF64Const:
		r.bytes(8)
	case opPrefixVector:
		if r.byte() != vectorConst {
			r.malformed("expression is not constant")
		}
		r.bytes(16)
	case opPrefixGC:
		r.unsupported(featureGC)
	default:
		r.malformed("expression is not constant")
	}
	switch r.byte() {
	case opEnd:
	case opI32Const, opI64Const, opGlobalGet:
		r.unsupported(featureExtendedConst)
	default:
		r.malformed("constant expression does not end")
	}
	return out.raw(r.since(start)...)
}

// Flags of an element segment.
const (
	elementInactive    = 1
	elementNamesTable  = 2 // of an active segment
	elementExpressions = 4
)

func (m *module) rewriteElements(r *reader) {
	var total uint64
	m.rewriteEntries(sectionElement, r, r.count(maxSegments, "element segments"), func(r *reader) buffer {
		flags := r.u32()
		out := m.rewriteElementHeader(r, flags)
		n := r.count(maxElements, "entries in element segments")
		total += uint64(n)
		r.within(total, maxElements, "entries in element segments")
		out = out.u32(n)
		for i := uint32(0); i < n && r.err == nil; i++ {
			if flags&elementExpressions != 0 {
				out = m.rewriteConstant(r, out)
			} else {
				out = out.u32(m.declareFunction(r))
			}
		}
		return out
	})
}

func (m *module) rewriteElementHeader(r *reader, flags uint32) buffer {
	if flags >= 2*elementExpressions {
		r.malformed("unknown kind of element segment")
	}
	out := buffer{}.u32(flags)
	if flags&elementInactive == 0 {
		if flags&elementNamesTable != 0 {
			out = out.u32(r.index(m.tables, "table"))
		}
		out = m.rewriteConstant(r, out)
	}
	start := r.pos
	switch {
	case flags&(elementInactive|elementNamesTable) == 0: // funcref is implied
	case flags&elementExpressions != 0:
		r.refType()
	case r.byte() != kindFunction:
		r.malformed("unknown kind of element")
	}
	return out.raw(r.since(start)...)
}

// Kinds of data segment.
const (
	dataActive = iota
	dataPassive
	dataNamesMemory
)

func (m *module) rewriteData(r *reader) buffer {
	kind := r.u32()
	out := buffer{}.u32(kind)
	switch kind {
	case dataPassive:
	case dataActive:
		out = m.rewriteConstant(r, out)
	case dataNamesMemory:
		out = out.u32(r.index(m.memories, "memory"))
		out = m.rewriteConstant(r, out)
	default:
		r.malformed("unknown kind of data segment")
	}
	return out.sized(r.bytes(r.u32()))
}
