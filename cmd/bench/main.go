// Command bench measures rita-host against its peers and prints Markdown tables.
// It is a module of its own, so that the peers stay out of the product's go.mod.
//
//	go -C cmd/bench run . [-run REGEXP] [-rounds N] [-cpuprofile FILE]
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"runtime/pprof"
)

// suites run in this order.
var suites = []struct {
	name string
	run  func(*fixture)
}{
	{"calls", calls},
	{"command", throughput},
	{"rust", rust},
	{"typescript", typescript},
	{"http", httpHandlers},
	{"order", ordered},
	{"fleet", twoHosts},
	{"observe", observability},
	{"cpu", busyNeighbours},
	{"budget", memoryBudget},
	{"swap", swaps},
	{"dlq", deadLetters},
	{"history", histories},
	{"timers", timers},
	{"size", sizes},
	{"level", memoryOverTime},
	{"idle", idleReactors},
	{"restart", restart},
}

func main() {
	pattern := flag.String("run", "", "run only the suites that match")
	rounds := flag.Int("rounds", 21, "interleaved rounds per comparison")
	profile := flag.String("cpuprofile", "", "write a CPU profile to this file")
	serveDir := flag.String("serve", "", "be the benchmark's NATS server, in this directory")
	nodes := flag.Int("nodes", 1, "with -serve, the servers in the cluster")
	consumer := flag.String("consume", "", "be one of the benchmark's native consumers, with these settings")
	flag.Parse()
	if *consumer != "" {
		consume(*consumer)
		return
	}
	if *serveDir != "" {
		serve(*serveDir, *nodes)
		return
	}
	if *profile != "" {
		check(pprof.StartCPUProfile(must(os.Create(*profile))))
		defer pprof.StopCPUProfile()
	}
	f := newFixture(context.Background(), *rounds)
	defer f.close()
	fmt.Printf("%s, %s/%s, %d CPUs, medians of %d interleaved rounds\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), *rounds)
	selected := regexp.MustCompile(*pattern)
	for _, suite := range suites {
		if selected.MatchString(suite.name) {
			fmt.Printf("\n### %s\n\n", suite.name)
			suite.run(f)
		}
	}
}

// check panics on an error, which would invalidate the measurement.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
