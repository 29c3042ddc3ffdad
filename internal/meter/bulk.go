package meter

import "github.com/rita-host/rita-host/internal/wasmbin"

const (
	// chunkSize is the maximum number of bytes that a bulk operation moves between two ticks.
	chunkSize = 1 << 20
	// bytesPerFuelLog2 prices bulk memory operations: one fuel for 512 bytes.
	bytesPerFuelLog2 = 9
	// entriesPerFuelLog2 prices table entries, which have eight bytes each.
	entriesPerFuelLog2 = bytesPerFuelLog2 - 3
	// maxInlineSize is the largest constant length that needs no helper.
	maxInlineSize = 1 << bytesPerFuelLog2
)

// The parameters of a bulk helper, in the order of the instruction that it replaces.
const (
	paramTarget = iota
	paramSource // for memory.fill, the value
	paramLength
)

// tableCode returns the body of a function that charges for a number of table entries and
// returns that number. Tables are too small to need chunks.
func (m *module) tableCode() wasmbin.Buffer {
	return m.chargeLength(nil, 0, entriesPerFuelLog2).Get(0)
}

// chargeLength appends a charge for the length in a local, and at least one.
func (m *module) chargeLength(code wasmbin.Buffer, local uint32, perFuelLog2 int32) wasmbin.Buffer {
	return m.spend(code.GlobalGet(m.fuel()).
		Get(local).I32Const(perFuelLog2).Raw(wasmbin.OpI32ShrU).I32Const(1).Raw(wasmbin.OpI32Add))
}

// bulkCode returns the body of a function that does what memory.fill, memory.copy or
// memory.init does, a chunk at a time.
func (m *module) bulkCode(h helper) wasmbin.Buffer {
	var instruction wasmbin.Buffer
	addresses := []uint32{paramTarget, paramSource}
	switch h.name {
	case helperFill:
		instruction, addresses = wasmbin.Buffer{wasmbin.OpPrefixMisc, wasmbin.MiscMemoryFill, 0}, addresses[:1]
	case helperCopy:
		instruction = wasmbin.Buffer{wasmbin.OpPrefixMisc, wasmbin.MiscMemoryCopy, 0, 0}
	default:
		instruction = wasmbin.Buffer{wasmbin.OpPrefixMisc, wasmbin.MiscMemoryInit}.U32(h.operand).Raw(0)
	}

	// Leaving this block runs the instruction on whatever length is left.
	code := wasmbin.Buffer{wasmbin.OpBlock, wasmbin.TypeEmpty}.Get(paramLength).I32Const(chunkSize).Raw(wasmbin.OpI32LeU, wasmbin.OpBrIf, 0)
	for _, address := range addresses { // a range that wraps around traps at once
		code = lastByte(code, address).Get(address).Raw(wasmbin.OpI32LtU, wasmbin.OpBrIf, 0)
	}
	code = probeBounds(code, h, instruction)
	if h.name == helperCopy { // moving up, an overlap must be read before it is overwritten
		code = code.Get(paramTarget).Get(paramSource).Raw(wasmbin.OpI32GtU, wasmbin.OpIf, wasmbin.TypeEmpty)
		code = m.chunksDownward(code, instruction).Raw(wasmbin.OpBr, 1, wasmbin.OpEnd)
	}
	code = m.chunksUpward(code, instruction, addresses).Raw(wasmbin.OpEnd)

	code = m.chargeLength(code, paramLength, bytesPerFuelLog2)
	return code.Get(paramTarget).Get(paramSource).Get(paramLength).Raw(instruction...)
}

func lastByte(code wasmbin.Buffer, address uint32) wasmbin.Buffer {
	return code.Get(address).Get(paramLength).Raw(wasmbin.OpI32Add).I32Const(1).Raw(wasmbin.OpI32Sub)
}

// probeBounds appends code that traps if the whole operation would, as that
// must happen before anything is written. Otherwise it writes only what the
// operation writes anyway.
func probeBounds(code wasmbin.Buffer, h helper, instruction wasmbin.Buffer) wasmbin.Buffer {
	switch h.name {
	case helperFill:
		code = lastByte(code, paramTarget).Get(paramSource)
	case helperCopy: // each range's last byte, onto itself
		code = lastByte(lastByte(code, paramSource), paramSource).I32Const(1).Raw(instruction...)
		code = lastByte(lastByte(code, paramTarget), paramTarget)
	default:
		code = lastByte(lastByte(code, paramTarget), paramSource)
	}
	return code.I32Const(1).Raw(instruction...)
}

func (m *module) chunksUpward(code, instruction wasmbin.Buffer, addresses []uint32) wasmbin.Buffer {
	code = code.Raw(wasmbin.OpLoop, wasmbin.TypeEmpty).Get(paramTarget).Get(paramSource).I32Const(chunkSize).Raw(instruction...)
	for _, address := range addresses {
		code = stepByChunk(code, address, wasmbin.OpI32Add)
	}
	return m.nextChunk(stepByChunk(code, paramLength, wasmbin.OpI32Sub))
}

func (m *module) chunksDownward(code, instruction wasmbin.Buffer) wasmbin.Buffer {
	code = stepByChunk(code.Raw(wasmbin.OpLoop, wasmbin.TypeEmpty), paramLength, wasmbin.OpI32Sub).
		Get(paramTarget).Get(paramLength).Raw(wasmbin.OpI32Add).
		Get(paramSource).Get(paramLength).Raw(wasmbin.OpI32Add).
		I32Const(chunkSize).Raw(instruction...)
	return m.nextChunk(code)
}

func stepByChunk(code wasmbin.Buffer, local uint32, op byte) wasmbin.Buffer {
	return code.Get(local).I32Const(chunkSize).Raw(op).Set(local)
}

// nextChunk ticks, and ends a loop that goes on while more than a chunk is left.
func (m *module) nextChunk(code wasmbin.Buffer) wasmbin.Buffer {
	return code.Call(m.tick()).Get(paramLength).I32Const(chunkSize).Raw(wasmbin.OpI32GtU, wasmbin.OpBrIf, 0, wasmbin.OpEnd)
}
