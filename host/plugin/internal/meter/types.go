package meter

import "fmt"

// feature names a proposal that came after Wasm 2.0.
type feature string

const (
	featureThreads       feature = "threads (atomics or shared memory)"
	featureTailCalls     feature = "tail calls"
	featureExceptions    feature = "exception handling"
	featureGC            feature = "garbage collection (GC)"
	featureTypedRefs     feature = "typed function references"
	featureMemory64      feature = "memory64"
	featureMultiMemory   feature = "multi-memory"
	featureRelaxedSIMD   feature = "relaxed SIMD"
	featureExtendedConst feature = "extended constant expressions"
	featurePageSizes     feature = "custom page sizes"
	featureWideMath      feature = "wide arithmetic"
)

const (
	typeI32       = 0x7f
	typeV128      = 0x7b
	typeFuncref   = 0x70
	typeExternref = 0x6f
	typeFunc      = 0x60
	typeEmpty     = 0x40 // of a block
)

// signature is a function type's arity.
type signature struct{ params, results uint32 }

func (r *reader) signature() signature {
	switch form := r.byte(); form {
	case typeFunc:
	case 0x4e, 0x4f, 0x50, 0x5e, 0x5f: // rec, sub final, sub, array, struct
		r.unsupported(featureGC)
	default:
		r.malformed(fmt.Sprintf("unknown kind of type %#x", form))
	}
	return signature{params: r.valueTypes("parameters in a type"), results: r.valueTypes("results in a type")}
}

func (r *reader) valueTypes(what string) uint32 {
	n := r.count(maxArity, what)
	for range n {
		r.valueType()
	}
	return n
}

func (r *reader) valueType() {
	if t := r.peek(); t >= typeV128 && t <= typeI32 {
		r.byte()
		return
	}
	r.refType()
}

func (r *reader) refType() {
	switch t := r.byte(); t {
	case typeFuncref, typeExternref:
	case 0x63, 0x64: // ref null, ref
		r.unsupported(featureTypedRefs)
	case 0x69, 0x74: // exnref, nullexnref
		r.unsupported(featureExceptions)
	case 0x6a, 0x6b, 0x6c, 0x6d, 0x6e, 0x71, 0x72, 0x73: // arrayref to anyref, and the null types
		r.unsupported(featureGC)
	default:
		r.malformed(fmt.Sprintf("unexpected type %#x", t))
	}
}

// heapType reads the operand of ref.null.
func (r *reader) heapType() {
	if r.more() && !isShortNegative(r.peek()) {
		r.unsupported(featureTypedRefs)
	}
	r.refType()
}

// isShortNegative reports whether b is a whole, negative LEB128 number. Those
// stand for built-in types wherever a type index could stand too.
func isShortNegative(b byte) bool { return b&0xc0 == 0x40 }

func (r *reader) globalType() (mutable bool) {
	r.valueType()
	mutability := r.byte()
	if mutability > 1 {
		r.malformed("unknown mutability of a global")
	}
	return mutability == 1
}

// Flags of a table's or memory's limits.
const (
	limitsHaveMax  = 1
	limitsShared   = 2
	limits64       = 4
	limitsPageSize = 8
)

// limits reads the size of a table or memory. A missing maximum is the largest number.
func (r *reader) limits() (initial, maximum uint32) {
	flags := r.byte()
	switch {
	case flags >= 2*limitsPageSize:
		r.malformed("unknown kind of limits")
	case flags&limitsShared != 0:
		r.unsupported(featureThreads)
	case flags&limits64 != 0:
		r.unsupported(featureMemory64)
	case flags&limitsPageSize != 0:
		r.unsupported(featurePageSizes)
	}
	initial, maximum = r.u32(), ^uint32(0)
	if flags&limitsHaveMax != 0 {
		maximum = r.u32()
	}
	return initial, maximum
}

type tableType struct {
	element          byte
	initial, maximum uint32
}

func (r *reader) tableType() tableType {
	t := tableType{element: r.peek()}
	if t.element == typeEmpty { // a table with an initialiser
		r.unsupported(featureTypedRefs)
	}
	r.refType()
	t.initial, t.maximum = r.limits()
	return t
}
