package wasmbin

import "fmt"

// A module starts with these two.
const (
	Magic       = "\x00asm"
	CoreVersion = "\x01\x00\x00\x00"
)

// IDs of sections.
const (
	SectionCustom = iota
	SectionType
	SectionImport
	SectionFunction
	SectionTable
	SectionMemory
	SectionGlobal
	SectionExport
	SectionStart
	SectionElement
	SectionCode
	SectionData
	SectionDataCount
	SectionTag
)

// SectionOrder is the order of the sections in a module.
var SectionOrder = []byte{
	SectionType, SectionImport, SectionFunction, SectionTable, SectionMemory, SectionGlobal,
	SectionExport, SectionStart, SectionElement, SectionDataCount, SectionCode, SectionData,
}

// Kinds of import and export.
const (
	KindFunction = iota
	KindTable
	KindMemory
	KindGlobal
	KindTag
)

// UnknownKind fails r for a kind of import or export that Wasm 2.0 lacks.
func (r *Reader) UnknownKind(kind byte) {
	if kind == KindTag {
		r.Unsupported(FeatureExceptions)
	}
	r.Malformed(fmt.Sprintf("unknown kind of import or export %#x", kind))
}

// Limits on what a reader accepts.
const (
	MaxArity        = 256 // parameters, and results, of one type
	MaxNameSize     = 64 << 10
	MaxSegments     = 100_000 // data segments, and element segments
	MaxFunctionSize = 4 << 20
)
