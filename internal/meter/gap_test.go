package meter

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/rita-host/rita-host/internal/wasmbin"
)

// BenchmarkTickGap reports how long guests that try to avoid the tick go without one.
func BenchmarkTickGap(b *testing.B) {
	const (
		mostPages = 1<<16 - 1 // wazero's compiler takes a full 4 GiB for an empty memory
		allBytes  = -pageSize // their size, as an i32
	)
	withPages := func(pages uint32, s sections) sections {
		s[wasmbin.SectionMemory] = []wasmbin.Buffer{wasmbin.Buffer{0}.U32(pages)}
		return s
	}
	bulk := func(name string, target, source int32) sections {
		code := wasmbin.Buffer{}.I32Const(target).I32Const(source).I32Const(allBytes - 1).Raw(bulkInstructions[name]...)
		return withPages(mostPages, program(0, forever(code...)))
	}
	const opI32And, scatteredPages = 0x71, 2048
	scatter := wasmbin.Buffer{}.Get(0).I32Const(1).Raw(wasmbin.OpFirstStore, 2, 0).
		Get(0).I32Const(4096 + 64).Raw(wasmbin.OpI32Add).I32Const(scatteredPages*pageSize - 1).Raw(opI32And).Set(0)
	for _, c := range []struct {
		name  string
		guest sections
	}{
		{"loop", program(0, forever())},
		{"recursion with no loop", callTree()},
		{"long body", program(0, forever(repeat(10_000, countStep)...))},
		{"fill of 4 GiB", bulk("memory.fill", 0, 1)},
		{"copy of 4 GiB", bulk("memory.copy", 1, 0)},
		{"a store to each page of 128 MiB", withPages(scatteredPages, program(1, forever(repeat(1000, scatter)...)))},
	} {
		b.Run(c.name, func(b *testing.B) {
			h := newHost(b, compiler())
			guest := h.start(b, rewrite(b, counting(c.guest).encode()))
			var gaps []time.Duration
			var last time.Time
			h.onTick = func() {
				gaps = append(gaps, time.Since(last))
				last = time.Now()
			}
			for b.Loop() {
				h.stopAt, last = h.ticks+500, time.Now()
				if err := run(b, guest); !errors.Is(err, errStopped) {
					b.Fatal(err)
				}
			}
			slices.Sort(gaps)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(gaps[len(gaps)/2])/1e3, "median-µs")
			b.ReportMetric(float64(gaps[len(gaps)-1])/1e3, "max-µs")
		})
	}
}
