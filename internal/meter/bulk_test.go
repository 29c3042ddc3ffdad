package meter

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tetratelabs/wazero/api"

	"github.com/rita-host/rita-host/internal/wasmbin"
)

const pageSize = 1 << 16

var bulkInstructions = map[string]wasmbin.Buffer{
	"memory.fill": {wasmbin.OpPrefixMisc, wasmbin.MiscMemoryFill, 0},
	"memory.copy": {wasmbin.OpPrefixMisc, wasmbin.MiscMemoryCopy, 0, 0},
	"memory.init": {wasmbin.OpPrefixMisc, wasmbin.MiscMemoryInit, 0, 0},
}

// bulkProgram passes its three arguments to an instruction.
func bulkProgram(instruction wasmbin.Buffer, pages uint32, segment []byte) wasmbin.Buffer {
	s := program(0, wasmbin.Buffer{}.Get(0).Get(1).Get(2), instruction).
		with(wasmbin.SectionDataCount, wasmbin.Buffer{1}).with(wasmbin.SectionData, wasmbin.Buffer{dataPassive}.Sized(segment))
	s[wasmbin.SectionType] = []wasmbin.Buffer{{wasmbin.TypeFunc, 3, wasmbin.TypeI32, wasmbin.TypeI32, wasmbin.TypeI32, 0}}
	s[wasmbin.SectionMemory] = []wasmbin.Buffer{wasmbin.Buffer{0}.U32(pages)}
	return s.encode()
}

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data) // never fails
	return data
}

func TestChunksGiveTheSameMemoryAndTraps(t *testing.T) {
	if testing.Short() {
		t.Skip("-short skips gigabytes of memory comparisons")
	}
	t.Parallel()
	const size, long = 4 * chunkSize, 2*chunkSize + 7
	initial, segment := noise(1, size), noise(2, size-1)
	addresses := []uint64{0, 1, chunkSize + 3, size - long - 1, size - long, size - long + 1, size, math.MaxUint32 - chunkSize}
	lengths := []uint64{0, 5, chunkSize, chunkSize + 1, 2 * chunkSize, long, size, math.MaxUint32}
	outcome := func(guest api.Module, args ...uint64) (memory []byte, trap string) {
		memory, _ = guest.Memory().Read(0, size)
		copy(memory, initial)
		if err := run(t, guest, args...); err != nil {
			trap = firstLine(err)
		}
		return memory, trap
	}
	for name, instruction := range bulkInstructions {
		wasm := bulkProgram(instruction, size/pageSize, segment)
		h := newHost(t, compiler())
		plain, metered := h.start(t, wasm), h.start(t, rewrite(t, wasm))
		for _, target := range addresses {
			for _, source := range addresses {
				for _, length := range lengths {
					want, wantTrap := outcome(plain, target, source, length)
					got, gotTrap := outcome(metered, target, source, length)
					if gotTrap != wantTrap || !bytes.Equal(got, want) {
						t.Fatalf("%s(%d, %d, %d): memory differs, or trap %q is not %q", name, target, source, length, gotTrap, wantTrap)
					}
				}
			}
		}
	}
}

func TestHugeOperationIsStoppedAfterOneChunk(t *testing.T) {
	const pages, segmentSize = 1 << 10, 8 * chunkSize
	const size = pages * pageSize
	for _, c := range []struct {
		name                   string
		target, source, length uint64
		written, untouched     uint32
	}{
		{"memory.fill", 0, 1, size, chunkSize - 1, chunkSize},
		{"memory.init", 0, 0, segmentSize, chunkSize - 1, chunkSize},
		{"memory.copy", 0, size / 2, size / 2, chunkSize - 1, chunkSize},
		{"memory.copy", size / 4 * 3, size/4 + 2*chunkSize, size / 4, size - chunkSize, size - chunkSize - 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := newHost(t, compiler())
			h.stopAt = 1
			ones := bytes.Repeat([]byte{1}, segmentSize)
			guest := h.start(t, rewrite(t, bulkProgram(bulkInstructions[c.name], pages, ones)))
			guest.Memory().Write(size/2, ones)
			if err := run(t, guest, c.target, c.source, c.length); !errors.Is(err, errStopped) {
				t.Fatalf("got %v, want a stop by the tick", err)
			}
			written, _ := guest.Memory().ReadByte(c.written)
			untouched, _ := guest.Memory().ReadByte(c.untouched)
			if written != 1 || untouched != 0 {
				t.Errorf("bytes inside and past the first chunk are %d and %d, want 1 and 0", written, untouched)
			}
		})
	}
}

func TestShortOperationsAreChargedByLength(t *testing.T) {
	for _, length := range []int32{maxInlineSize, maxInlineSize + 1, pageSize} {
		fill := wasmbin.Buffer{}.Raw(countStep...).I32Const(0).I32Const(0).I32Const(length).Raw(bulkInstructions["memory.fill"]...)
		h := newHost(t, compiler())
		h.stopAt = 1
		guest := h.start(t, rewrite(t, counting(program(0, forever(repeat(100, fill)...))).encode()))
		err := run(t, guest)
		filled := guest.ExportedGlobal("steps").Get() * uint64(length)
		if most := uint64(maxRun / costInline * chunkSize); !errors.Is(err, errStopped) || filled > most {
			t.Errorf("length %d: %v after %d bytes, want a stop within %d", length, err, filled, most)
		}
	}
}
