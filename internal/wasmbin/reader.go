// Package wasmbin reads and writes the binary format of Wasm 2.0. Its input may be untrusted.
package wasmbin

import (
	"encoding/binary"
	"fmt"
	"math"
	"unicode/utf8"
)

// Reader decodes Data[Pos:], where Pos is an offset in the whole module. The first error
// is kept and skips to the end of the input, so later reads return zeros.
type Reader struct {
	Data []byte
	Pos  int
	Err  error
}

// More reports whether input is left.
func (r *Reader) More() bool { return r.Pos < len(r.Data) }

// Fail records err, unless there is an earlier one.
func (r *Reader) Fail(err error) {
	if r.Err == nil {
		r.Err = err
	}
	r.Pos = len(r.Data)
}

// Failf fails r with a message that names the position.
func (r *Reader) Failf(format string, args ...any) {
	if r.Err == nil {
		r.Fail(fmt.Errorf("at byte %#x: %s", r.Pos, fmt.Sprintf(format, args...)))
	}
}

// Malformed fails r because the module is not valid Wasm.
func (r *Reader) Malformed(cause string) {
	r.Failf("%s: the module is damaged or invalid, build it again", cause)
}

// Unsupported fails r because the module uses a later feature.
func (r *Reader) Unsupported(f Feature) {
	r.Failf("module uses %s, which is not in Wasm 2.0: build it with that feature off", f)
}

// peek returns the next byte, or zero at the end.
func (r *Reader) peek() byte {
	if !r.More() {
		return 0
	}
	return r.Data[r.Pos]
}

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if !r.More() {
		r.Malformed("unexpected end")
		return 0
	}
	r.Pos++
	return r.Data[r.Pos-1]
}

// Bytes reads n bytes, without copying them.
func (r *Reader) Bytes(n uint32) []byte {
	if uint64(n) > uint64(len(r.Data)-r.Pos) {
		r.Malformed("unexpected end")
		return nil
	}
	r.Pos += int(n)
	return r.Data[r.Pos-int(n) : r.Pos]
}

// Since returns the bytes read since start.
func (r *Reader) Since(start int) []byte { return r.Data[start:r.Pos] }

// LEB reads an LEB128 number of at most maxSize bytes, without extending its sign.
func (r *Reader) LEB(maxSize int) uint64 {
	var n uint64
	for i := range maxSize {
		b := r.Byte()
		n |= uint64(b&0x7f) << (7 * i)
		if b < 0x80 {
			return n
		}
	}
	r.Malformed("integer is too long")
	return 0
}

// U32 reads an unsigned number.
func (r *Reader) U32() uint32 {
	n := r.LEB(binary.MaxVarintLen32)
	if n > math.MaxUint32 {
		r.Malformed("integer is too large")
		return 0
	}
	return uint32(n)
}

// I32 reads a signed number. wazero checks the unused bits, so it must see the
// original bytes.
func (r *Reader) I32() int32 {
	start := r.Pos
	n := r.LEB(binary.MaxVarintLen32)
	unused := max(32-7*(r.Pos-start), 0)
	return int32(n) << unused >> unused
}

// Count reads the length of a vector, which is then safe to loop over.
func (r *Reader) Count(limit uint64, what string) uint32 {
	n := r.U32()
	if uint64(n) > uint64(len(r.Data)-r.Pos) {
		r.Malformed(fmt.Sprintf("%d %s do not fit in the bytes that are left", n, what))
	}
	if !r.Within(uint64(n), limit, what) {
		return 0
	}
	return n
}

// Index reads an index into a space that has size entries.
func (r *Reader) Index(size uint32, space string) uint32 {
	return r.InRange(r.U32(), size, space)
}

// InRange returns i, or fails r if a space of size entries lacks it.
func (r *Reader) InRange(i, size uint32, space string) uint32 {
	if i >= size {
		r.Malformed(fmt.Sprintf("%s index %d is out of range", space, i))
		return 0
	}
	return i
}

// Name reads a length and UTF-8 text.
func (r *Reader) Name() string {
	name := r.Bytes(r.Count(MaxNameSize, "bytes in a name"))
	if !utf8.Valid(name) {
		r.Malformed("name is not UTF-8")
	}
	return string(name)
}

// Sized reads a length and calls read, which must consume exactly that many bytes.
func (r *Reader) Sized(read func(*Reader)) {
	content := r.Bytes(r.U32())
	if r.Err != nil {
		return
	}
	inner := Reader{Data: r.Data[:r.Pos], Pos: r.Pos - len(content)}
	read(&inner)
	if inner.More() {
		inner.Malformed("content is shorter than its declared size")
	}
	if inner.Err != nil {
		r.Fail(inner.Err)
	}
}

// SkipRest skips to the end of the input.
func (r *Reader) SkipRest() { r.Pos = len(r.Data) }

// Within fails r if n is over limit, and reports whether r is free of errors.
func (r *Reader) Within(n, limit uint64, what string) bool {
	if n > limit {
		r.Failf("%d %s, over the limit of %d: build with optimisation, or split the handler", n, what, limit)
	}
	return r.Err == nil
}
