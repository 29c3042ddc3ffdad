package meter

import "github.com/rita-host/rita-host/internal/wasmbin"

// How often a guest ticks. Every charge takes one fuel, and long code has a
// charge for each maxRun of its cost.
const (
	fuelPerTick = 2048

	costSimple = 1
	costSlow   = 8
	costInline = 64 // a bulk operation of at most maxInlineSize bytes

	// maxRun is the maximum cost between two charges in a function.
	maxRun = 512
	// maxTail is the maximum cost between a call and a return with no charge. Millions of
	// frames can return in a row, each running its tail.
	maxTail = 8
)

func cost(in *wasmbin.Instruction) int {
	if in.Slow {
		return costSlow
	}
	return costSimple
}

// path bounds the work done since the last charge, over all paths that reach a point in a
// function. The zero value is the state just after a charge.
type path struct {
	run       int  // since a charge or a call; every callee charges
	tail      int  // since a call
	afterCall bool // some path to this point has no charge since its last call
}

func (p *path) add(cost int) {
	p.run += cost
	if p.afterCall {
		p.tail += cost
	}
}

func (p *path) join(other path) {
	*p = path{max(p.run, other.run), max(p.tail, other.tail), p.afterCall || other.afterCall}
}
