package meter

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
)

const orderTotal = 12950

func buildOrderGuest(tb testing.TB) []byte {
	tb.Helper()
	if testing.Short() {
		tb.Skip("-short skips building Go guests")
	}
	file := filepath.Join(tb.TempDir(), "order.wasm")
	build := exec.CommandContext(tb.Context(), "go", "build", "-buildvcs=false", "-buildmode=c-shared", "-o", file, "./testdata/order")
	build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	if out, err := build.CombinedOutput(); err != nil {
		tb.Fatalf("build the guest: %v\n%s", err, out)
	}
	return readFile(tb, file)
}

func startOrderGuest(tb testing.TB, h *host, wasm []byte) api.Function {
	tb.Helper()
	wasi_snapshot_preview1.MustInstantiate(tb.Context(), h)
	guest, err := h.InstantiateWithConfig(tb.Context(), wasm, wazero.NewModuleConfig().WithStartFunctions("_initialize"))
	if err != nil {
		tb.Fatal(err)
	}
	return guest.ExportedFunction("decode")
}

func decodeOrders(tb testing.TB, decode api.Function, n int) time.Duration {
	ctx, stack := tb.Context(), make([]uint64, 1)
	start := time.Now()
	for range n {
		if err := decode.CallWithStack(ctx, stack); err != nil || uint32(stack[0]) != orderTotal {
			tb.Fatalf("decode = %d, %v; want %d", int32(stack[0]), err, orderTotal)
		}
	}
	return time.Since(start)
}

func TestGoGuestRunsAndTicks(t *testing.T) {
	t.Parallel()
	h := newHost(t, compiler())
	decode := startOrderGuest(t, h, rewrite(t, buildOrderGuest(t)))
	h.ticks = 0
	const orders = 10_000 // enough for the guest's collector to run
	decodeOrders(t, decode, orders)
	if h.ticks < orders/10 {
		t.Errorf("%d ticks in %d orders", h.ticks, orders)
	}
}

// BenchmarkGoGuest reports the time of a metered guest over that of the same
// guest with no limit. The two take turns, so both see the same noise.
func BenchmarkGoGuest(b *testing.B) {
	wasm := buildOrderGuest(b)
	h := newHost(b, compiler())
	plain := startOrderGuest(b, newHost(b, compiler()), wasm)
	metered := startOrderGuest(b, h, rewrite(b, wasm))
	h.ticks = 0
	const batch = 10
	var plainTime, meteredTime time.Duration
	for b.Loop() {
		plainTime += decodeOrders(b, plain, batch)
		meteredTime += decodeOrders(b, metered, batch)
	}
	orders := float64(b.N * batch)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(plainTime)/orders, "plain-ns/order")
	b.ReportMetric(float64(meteredTime)/orders, "metered-ns/order")
	b.ReportMetric(float64(meteredTime)/float64(plainTime), "metered/plain")
	b.ReportMetric(float64(h.ticks)/orders, "ticks/order")
}

func BenchmarkRewrite(b *testing.B) {
	wasm := buildOrderGuest(b)
	b.SetBytes(int64(len(wasm)))
	b.ReportAllocs()
	for b.Loop() {
		rewrite(b, wasm)
	}
}
