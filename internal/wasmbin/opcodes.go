package wasmbin

// Opcodes.
const (
	OpUnreachable  = 0x00
	OpNop          = 0x01
	OpBlock        = 0x02
	OpLoop         = 0x03
	OpIf           = 0x04
	OpElse         = 0x05
	OpEnd          = 0x0b
	OpBr           = 0x0c
	OpBrIf         = 0x0d
	OpBrTable      = 0x0e
	OpReturn       = 0x0f
	OpCall         = 0x10
	OpCallIndirect = 0x11
	OpDrop         = 0x1a
	OpSelect       = 0x1b
	OpSelectTyped  = 0x1c
	OpLocalGet     = 0x20
	OpLocalSet     = 0x21
	OpLocalTee     = 0x22
	OpGlobalGet    = 0x23
	OpGlobalSet    = 0x24
	OpTableGet     = 0x25
	OpTableSet     = 0x26
	OpFirstLoad    = 0x28
	OpFirstStore   = 0x36
	OpLastStore    = 0x3e
	OpMemorySize   = 0x3f
	OpMemoryGrow   = 0x40
	OpI32Const     = 0x41
	OpI64Const     = 0x42
	OpF32Const     = 0x43
	OpF64Const     = 0x44
	OpFirstNumeric = 0x45
	OpI32LtS       = 0x48
	OpI32LtU       = 0x49
	OpI32GtU       = 0x4b
	OpI32LeU       = 0x4d
	OpI32Add       = 0x6a
	OpI32Sub       = 0x6b
	OpI32ShrU      = 0x76
	OpLastNumeric  = 0xc4
	OpRefNull      = 0xd0
	OpRefIsNull    = 0xd1
	OpRefFunc      = 0xd2
	OpPrefixGC     = 0xfb
	OpPrefixMisc   = 0xfc
	OpPrefixVector = 0xfd
)

// Instructions after opPrefixMisc.
const (
	MiscLastTruncate = iota + 7
	MiscMemoryInit
	MiscDataDrop
	MiscMemoryCopy
	MiscMemoryFill
	MiscTableInit
	MiscElemDrop
	MiscTableCopy
	MiscTableGrow
	MiscTableSize
	MiscTableFill
	MiscFirstWide = 19
	MiscLastWide  = 22
)

// Instructions after opPrefixVector.
const (
	VectorStore           = 0x0b // the loads come before it
	VectorConst           = 0x0c
	VectorShuffle         = 0x0d
	VectorFirstLane       = 0x15
	VectorLastLane        = 0x22
	VectorBitselect       = 0x52
	VectorFirstMemoryLane = 0x54
	VectorFirstStoreLane  = 0x58
	VectorLastMemoryLane  = 0x5b
	VectorLoad32Zero      = 0x5c
	VectorLoad64Zero      = 0x5d
	VectorFirstRelaxed    = 0x100
	VectorLastRelaxed     = 0x113
)

// vectorGaps are the numbers below vectorFirstRelaxed that are not instructions.
var vectorGaps = []uint32{
	0x9a, 0xa2, 0xa5, 0xa6, 0xaf, 0xb0, 0xb2, 0xb3, 0xb4, 0xbb,
	0xc2, 0xc5, 0xc6, 0xcf, 0xd0, 0xd2, 0xd3, 0xd4, 0xe2, 0xee,
}

// laterOpcodes maps each known opcode from after Wasm 2.0 to its feature.
var laterOpcodes = map[byte]Feature{
	0x06: FeatureExceptions, 0x07: FeatureExceptions, 0x08: FeatureExceptions, 0x09: FeatureExceptions,
	0x0a: FeatureExceptions, 0x18: FeatureExceptions, 0x19: FeatureExceptions, 0x1f: FeatureExceptions,
	0x12: FeatureTailCalls, 0x13: FeatureTailCalls,
	0x14: FeatureTypedRefs, 0x15: FeatureTypedRefs,
	0xd4: FeatureTypedRefs, 0xd5: FeatureTypedRefs, 0xd6: FeatureTypedRefs,
	0xd3: FeatureGC, OpPrefixGC: FeatureGC,
	0xfe: FeatureThreads,
}

// isSlowNumeric reports whether op is a division, a remainder or a square root.
func isSlowNumeric(op byte) bool {
	switch op {
	case 0x6d, 0x6e, 0x6f, 0x70, 0x7f, 0x80, 0x81, 0x82, 0x91, 0x95, 0x9f, 0xa3:
		return true
	}
	return false
}
