// The Go guest for Extism. It uses Extism's imports directly.
package main

import (
	"encoding/binary"
	"encoding/json"

	"github.com/rita-host/rita-host/sdk/testdata/order"
)

//go:wasmimport extism:host/env input_length
func inputLength() uint64

//go:wasmimport extism:host/env input_load_u64
func inputWord(offset uint64) uint64

//go:wasmimport extism:host/env input_load_u8
func inputByte(offset uint64) uint32

//go:wasmexport empty
func empty() int32 { return 0 }

//go:wasmexport decode
func decode() int32 {
	input := make([]byte, inputLength())
	at := 0
	for ; at+8 <= len(input); at += 8 {
		binary.LittleEndian.PutUint64(input[at:], inputWord(uint64(at)))
	}
	for ; at < len(input); at++ {
		input[at] = byte(inputByte(uint64(at)))
	}
	var o order.Order
	if json.Unmarshal(input, &o) != nil || !o.AddsUp() {
		return 1
	}
	return 0
}

func main() {}
