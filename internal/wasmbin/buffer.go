package wasmbin

import "encoding/binary"

// Buffer is Wasm under construction. Its methods append, and return the result.
type Buffer []byte

// Raw appends data as it is.
func (b Buffer) Raw(data ...byte) Buffer { return append(b, data...) }

// U32 appends an unsigned number.
func (b Buffer) U32(n uint32) Buffer { return binary.AppendUvarint(b, uint64(n)) }

// Sized appends the length of data, and data.
func (b Buffer) Sized(data []byte) Buffer { return b.U32(uint32(len(data))).Raw(data...) }

// Name appends the length of s, and s.
func (b Buffer) Name(s string) Buffer { return append(b.U32(uint32(len(s))), s...) }

// I32Const appends i32.const.
func (b Buffer) I32Const(n int32) Buffer {
	b = b.Raw(OpI32Const)
	for ; n < -64 || n > 63; n >>= 7 {
		b = b.Raw(byte(n) | 0x80)
	}
	return b.Raw(byte(n) & 0x7f)
}

// Call appends call.
func (b Buffer) Call(function uint32) Buffer { return b.Raw(OpCall).U32(function) }

// Get appends local.get.
func (b Buffer) Get(local uint32) Buffer { return b.Raw(OpLocalGet).U32(local) }

// Set appends local.set.
func (b Buffer) Set(local uint32) Buffer { return b.Raw(OpLocalSet).U32(local) }

// GlobalGet appends global.get.
func (b Buffer) GlobalGet(global uint32) Buffer { return b.Raw(OpGlobalGet).U32(global) }

// GlobalSet appends global.set.
func (b Buffer) GlobalSet(global uint32) Buffer { return b.Raw(OpGlobalSet).U32(global) }

// Vector is a list of encoded entries.
type Vector struct {
	Count   uint32
	Entries Buffer
}

// Add appends an entry and returns its position.
func (v *Vector) Add(entry []byte) uint32 {
	v.Entries = v.Entries.Raw(entry...)
	v.Count++
	return v.Count - 1
}

// Section appends v as a section or subsection, unless it is empty.
func (b Buffer) Section(id byte, v Vector) Buffer {
	if v.Count == 0 {
		return b
	}
	count := Buffer{}.U32(v.Count)
	return b.Raw(id).U32(uint32(len(count) + len(v.Entries))).Raw(count...).Raw(v.Entries...)
}
