package meter

import "testing"

// FuzzRewrite checks that Rewrite does not panic, and that wazero accepts a rewritten
// module exactly if it accepts the original.
func FuzzRewrite(f *testing.F) {
	const seedEvery, maxSeedSize = 10, 1 << 10
	for i, file := range specFiles(f, "v2/testdata/*.wasm") {
		if i%seedEvery == 0 {
			if wasm := readFile(f, file); len(wasm) <= maxSeedSize {
				f.Add(wasm)
			}
		}
	}
	f.Add([]byte(program(1, withJumpTable(jump(2, 2), jump(0, 1), jump(1, 0))).encode()))
	for _, instruction := range bulkInstructions {
		f.Add([]byte(bulkProgram(instruction, 1, []byte("data"))))
	}
	f.Fuzz(func(t *testing.T, wasm []byte) {
		// wazero sees nothing that Rewrite refuses: it might allocate gigabytes.
		metered, err := Rewrite(wasm)
		if err != nil {
			return
		}
		h := newHost(t, interpreter())
		if before, after := h.validate(t, wasm), h.validate(t, metered); (before == nil) != (after == nil) {
			t.Errorf("before: %v\nafter:  %v", before, after)
		}
	})
}
