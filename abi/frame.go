package abi

import (
	"encoding/binary"
	"errors"
)

// A frame is a run of fields: a tag byte, a little-endian u32 length, and that
// many bytes. Each kind of frame numbers its own tags, and readers skip tags
// that they do not know. A value is text or bytes, a little-endian 64-bit
// number, or a pair: a u32 key length, the key, and the value.
const (
	fieldHeaderSize = 5
	numberSize      = 8
	keyLengthSize   = 4
)

var (
	errFieldCut  = errors.New("malformed frame: a field runs past its end")
	errBadNumber = errors.New("malformed frame: a number is not 8 bytes long")
	errBadPair   = errors.New("malformed frame: a key runs past the end of its pair")
)

func appendHeader(frame []byte, tag byte, length int) []byte {
	return binary.LittleEndian.AppendUint32(append(frame, tag), uint32(length))
}

// appendField leaves an empty value out, which readers take to mean the same.
func appendField[T string | []byte](frame []byte, tag byte, value T) []byte {
	if len(value) == 0 {
		return frame
	}
	return append(appendHeader(frame, tag, len(value)), value...)
}

// appendNumber leaves a zero out, which readers take to mean the same.
func appendNumber(frame []byte, tag byte, value uint64) []byte {
	if value == 0 {
		return frame
	}
	return binary.LittleEndian.AppendUint64(appendHeader(frame, tag, numberSize), value)
}

func appendFlag(frame []byte, tag byte, set bool) []byte {
	if !set {
		return frame
	}
	return appendNumber(frame, tag, 1)
}

func appendPair(frame []byte, tag byte, key, value string) []byte {
	frame = appendHeader(frame, tag, keyLengthSize+len(key)+len(value))
	frame = binary.LittleEndian.AppendUint32(frame, uint32(len(key)))
	return append(append(frame, key...), value...)
}

// fields walks a frame. After the first malformed field, next is false and err
// says why. It moves by offsets because, in a Go guest, storing a pointer is
// slow while the collector runs.
type fields struct {
	frame      []byte
	shared     string // a copy of the frame's start, of which text returns parts
	tag        byte
	start, end int // of the value
	err        error
}

// shareText makes all text before the first field with bulkTag take a single
// allocation. Allocations are most of what a Go guest spends on an event.
func (f *fields) shareText(bulkTag byte) {
	frame, end := f.frame, uint64(0)
	for end+fieldHeaderSize <= uint64(len(frame)) && frame[end] != bulkTag {
		end += fieldHeaderSize + uint64(binary.LittleEndian.Uint32(frame[end+1:]))
	}
	f.shared = string(frame[:min(end, uint64(len(frame)))])
}

func (f *fields) next() bool {
	rest := f.frame[f.end:]
	if len(rest) == 0 || f.err != nil {
		return false
	}
	if len(rest) < fieldHeaderSize {
		f.err = errFieldCut
		return false
	}
	length := binary.LittleEndian.Uint32(rest[1:])
	if uint64(length) > uint64(len(rest)-fieldHeaderSize) {
		f.err = errFieldCut
		return false
	}
	f.tag, f.start = rest[0], f.end+fieldHeaderSize
	f.end = f.start + int(length)
	return true
}

func (f *fields) bytes() []byte { return f.frame[f.start:f.end:f.end] }

func (f *fields) text() string {
	if f.end <= len(f.shared) {
		return f.shared[f.start:f.end]
	}
	return string(f.bytes())
}

func (f *fields) number() uint64 {
	if f.end-f.start != numberSize {
		f.err = errBadNumber
		return 0
	}
	return binary.LittleEndian.Uint64(f.frame[f.start:])
}

func (f *fields) pair() (key, value string) {
	if f.end-f.start >= keyLengthSize {
		both := f.text()[keyLengthSize:]
		if split := binary.LittleEndian.Uint32(f.frame[f.start:]); uint64(split) <= uint64(len(both)) {
			return both[:split], both[split:]
		}
	}
	f.err = errBadPair
	return "", ""
}
