package wasmbin

import "fmt"

// Feature names a proposal that came after Wasm 2.0.
type Feature string

// The features that errors name.
const (
	FeatureThreads       Feature = "threads (atomics or shared memory)"
	FeatureTailCalls     Feature = "tail calls"
	FeatureExceptions    Feature = "exception handling"
	FeatureGC            Feature = "garbage collection (GC)"
	FeatureTypedRefs     Feature = "typed function references"
	FeatureMemory64      Feature = "memory64"
	FeatureMultiMemory   Feature = "multi-memory"
	FeatureRelaxedSIMD   Feature = "relaxed SIMD"
	FeatureExtendedConst Feature = "extended constant expressions"
	FeaturePageSizes     Feature = "custom page sizes"
	FeatureWideMath      Feature = "wide arithmetic"
)

// Codes of types.
const (
	TypeI32       = 0x7f
	TypeV128      = 0x7b
	TypeFuncref   = 0x70
	TypeExternref = 0x6f
	TypeFunc      = 0x60
	TypeEmpty     = 0x40 // of a block
)

// Signature is a function type's arity.
type Signature struct{ Params, Results uint32 }

// Signature reads a function type.
func (r *Reader) Signature() Signature {
	switch form := r.Byte(); form {
	case TypeFunc:
	case 0x4e, 0x4f, 0x50, 0x5e, 0x5f: // rec, sub final, sub, array, struct
		r.Unsupported(FeatureGC)
	default:
		r.Malformed(fmt.Sprintf("unknown kind of type %#x", form))
	}
	return Signature{Params: r.valueTypes("parameters in a type"), Results: r.valueTypes("results in a type")}
}

func (r *Reader) valueTypes(what string) uint32 {
	n := r.Count(MaxArity, what)
	for range n {
		r.ValueType()
	}
	return n
}

// ValueType reads the type of a value.
func (r *Reader) ValueType() {
	if t := r.peek(); t >= TypeV128 && t <= TypeI32 {
		r.Byte()
		return
	}
	r.RefType()
}

// RefType reads the type of a reference.
func (r *Reader) RefType() {
	switch t := r.Byte(); t {
	case TypeFuncref, TypeExternref:
	case 0x63, 0x64: // ref null, ref
		r.Unsupported(FeatureTypedRefs)
	case 0x69, 0x74: // exnref, nullexnref
		r.Unsupported(FeatureExceptions)
	case 0x6a, 0x6b, 0x6c, 0x6d, 0x6e, 0x71, 0x72, 0x73: // arrayref to anyref, and the null types
		r.Unsupported(FeatureGC)
	default:
		r.Malformed(fmt.Sprintf("unexpected type %#x", t))
	}
}

// HeapType reads the operand of ref.null.
func (r *Reader) HeapType() {
	if r.More() && !IsShortNegative(r.peek()) {
		r.Unsupported(FeatureTypedRefs)
	}
	r.RefType()
}

// IsShortNegative reports whether b is a whole, negative LEB128 number. Those
// stand for built-in types wherever a type index could stand too.
func IsShortNegative(b byte) bool { return b&0xc0 == 0x40 }

// GlobalType reads the type of a global.
func (r *Reader) GlobalType() (mutable bool) {
	r.ValueType()
	mutability := r.Byte()
	if mutability > 1 {
		r.Malformed("unknown mutability of a global")
	}
	return mutability == 1
}

// Flags of a table's or memory's limits.
const (
	LimitsHaveMax  = 1
	LimitsShared   = 2
	Limits64       = 4
	LimitsPageSize = 8
)

// Limits reads the size of a table or memory. A missing maximum is the largest number.
func (r *Reader) Limits() (initial, maximum uint32) {
	flags := r.Byte()
	switch {
	case flags >= 2*LimitsPageSize:
		r.Malformed("unknown kind of limits")
	case flags&LimitsShared != 0:
		r.Unsupported(FeatureThreads)
	case flags&Limits64 != 0:
		r.Unsupported(FeatureMemory64)
	case flags&LimitsPageSize != 0:
		r.Unsupported(FeaturePageSizes)
	}
	initial, maximum = r.U32(), ^uint32(0)
	if flags&LimitsHaveMax != 0 {
		maximum = r.U32()
	}
	return initial, maximum
}

// TableType is a table's type of element and its size.
type TableType struct {
	Element          byte
	Initial, Maximum uint32
}

// TableType reads the type of a table.
func (r *Reader) TableType() TableType {
	t := TableType{Element: r.peek()}
	if t.Element == TypeEmpty { // a table with an initialiser
		r.Unsupported(FeatureTypedRefs)
	}
	r.RefType()
	t.Initial, t.Maximum = r.Limits()
	return t
}
