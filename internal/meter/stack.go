package meter

import "github.com/rita-host/rita-host/internal/wasmbin"

// stackChange returns by how many values an instruction changes the height of
// the operand stack, if the code after it is reached.
func stackChange(in *wasmbin.Instruction) int {
	switch op := in.Op; op {
	case wasmbin.OpLocalGet, wasmbin.OpGlobalGet, wasmbin.OpMemorySize, wasmbin.OpI32Const, wasmbin.OpI64Const, wasmbin.OpF32Const, wasmbin.OpF64Const, wasmbin.OpRefNull, wasmbin.OpRefFunc:
		return 1
	case wasmbin.OpIf, wasmbin.OpBrIf, wasmbin.OpBrTable, wasmbin.OpDrop, wasmbin.OpLocalSet, wasmbin.OpGlobalSet:
		return -1
	case wasmbin.OpSelect, wasmbin.OpSelectTyped, wasmbin.OpTableSet:
		return -2
	case wasmbin.OpCall:
		return int(in.Signature.Results) - int(in.Signature.Params)
	case wasmbin.OpCallIndirect:
		return int(in.Signature.Results) - int(in.Signature.Params) - 1
	case wasmbin.OpPrefixMisc:
		return miscStackChange(in.Suffix)
	case wasmbin.OpPrefixVector:
		return vectorStackChange(in.Suffix)
	default:
		if op >= wasmbin.OpFirstStore && op <= wasmbin.OpLastStore {
			return -2
		}
		if binaryNumerics.contain(uint32(op)) {
			return -1
		}
		return 0
	}
}

func miscStackChange(op uint32) int {
	switch op {
	case wasmbin.MiscMemoryInit, wasmbin.MiscMemoryCopy, wasmbin.MiscMemoryFill, wasmbin.MiscTableInit, wasmbin.MiscTableCopy, wasmbin.MiscTableFill:
		return -3
	case wasmbin.MiscTableGrow:
		return -1
	case wasmbin.MiscTableSize:
		return 1
	}
	return 0
}

func vectorStackChange(op uint32) int {
	switch {
	case op == wasmbin.VectorConst:
		return 1
	case op == wasmbin.VectorStore, op == wasmbin.VectorBitselect, op >= wasmbin.VectorFirstStoreLane && op <= wasmbin.VectorLastMemoryLane:
		return -2
	case unaryVectors.contain(op):
		return 0
	}
	return -1
}

// opcodeRanges lists first and last opcodes, in rising order.
type opcodeRanges [][2]uint32

func (ranges opcodeRanges) contain(op uint32) bool {
	for _, r := range ranges {
		if op <= r[1] {
			return op >= r[0]
		}
	}
	return false
}

// binaryNumerics are the comparisons and the arithmetic on two operands.
var binaryNumerics = opcodeRanges{{0x46, 0x4f}, {0x51, 0x66}, {0x6a, 0x78}, {0x7c, 0x8a}, {0x92, 0x98}, {0xa0, 0xa6}}

// unaryVectors are the SIMD instructions that take one value and return one.
var unaryVectors = opcodeRanges{
	{0x00, 0x0a}, {0x0f, 0x16}, {0x18, 0x19}, {0x1b, 0x1b}, {0x1d, 0x1d}, {0x1f, 0x1f}, {0x21, 0x21},
	{0x4d, 0x4d}, {0x53, 0x53}, {0x5c, 0x64}, {0x67, 0x6a}, {0x74, 0x75}, {0x7a, 0x7a}, {0x7c, 0x81},
	{0x83, 0x84}, {0x87, 0x8a}, {0x94, 0x94}, {0xa0, 0xa4}, {0xa7, 0xaa}, {0xc0, 0xc4}, {0xc7, 0xca},
	{0xe0, 0xe3}, {0xec, 0xef}, {0xf8, 0xff},
}
