package meter

import "encoding/binary"

// buffer is Wasm under construction. Its methods append, and return the result.
type buffer []byte

func (b buffer) raw(data ...byte) buffer { return append(b, data...) }

func (b buffer) u32(n uint32) buffer { return binary.AppendUvarint(b, uint64(n)) }

func (b buffer) sized(data []byte) buffer { return b.u32(uint32(len(data))).raw(data...) }

func (b buffer) name(s string) buffer { return append(b.u32(uint32(len(s))), s...) }

func (b buffer) i32Const(n int32) buffer {
	b = b.raw(opI32Const)
	for ; n < -64 || n > 63; n >>= 7 {
		b = b.raw(byte(n) | 0x80)
	}
	return b.raw(byte(n) & 0x7f)
}

func (b buffer) call(function uint32) buffer    { return b.raw(opCall).u32(function) }
func (b buffer) get(local uint32) buffer        { return b.raw(opLocalGet).u32(local) }
func (b buffer) set(local uint32) buffer        { return b.raw(opLocalSet).u32(local) }
func (b buffer) globalGet(global uint32) buffer { return b.raw(opGlobalGet).u32(global) }
func (b buffer) globalSet(global uint32) buffer { return b.raw(opGlobalSet).u32(global) }

// vector is a list of encoded entries.
type vector struct {
	count   uint32
	entries buffer
}

// add appends an entry and returns its position.
func (v *vector) add(entry []byte) uint32 {
	v.entries = v.entries.raw(entry...)
	v.count++
	return v.count - 1
}

// section appends v as a section or subsection, unless it is empty.
func (b buffer) section(id byte, v vector) buffer {
	if v.count == 0 {
		return b
	}
	count := buffer{}.u32(v.count)
	return b.raw(id).u32(uint32(len(count) + len(v.entries))).raw(count...).raw(v.entries...)
}
