package meter

import (
	"fmt"
	"time"

	"github.com/rita-host/rita-host/internal/wasmbin"
)

// effort counts what makes a function slow to compile. wazero cannot be interrupted while
// it compiles, and its time and memory grow with the square of a function's branches and
// the cube of its live values. 100 KB of code can take minutes and gigabytes.
type effort struct {
	instructions int
	slow         int // instructions with a check of their own, and br_table targets
	calls        int
	passed       int // arguments and results of calls
	blocks       int // basic blocks, roughly
	height       int // of the operand stack, now
	maxHeight    int
}

// The compiler's basic blocks and checks per construct.
const (
	blocksPerBranch = 2 // loop and br_if
	blocksPerIf     = 3
	targetsPerBlock = 4 // of a br_table
	slowPerIndirect = 4 // call_indirect has several checks
)

// countEffort records an instruction, before the function's frames change for it.
func (f *function) countEffort(in *wasmbin.Instruction) {
	e := &f.effort
	e.instructions++
	if in.Slow {
		e.slow++
	}
	switch in.Op {
	case wasmbin.OpBlock:
		e.blocks++
	case wasmbin.OpLoop, wasmbin.OpBrIf:
		e.blocks += blocksPerBranch
	case wasmbin.OpIf:
		e.blocks += blocksPerIf
	case wasmbin.OpBrTable:
		e.slow += len(in.Labels)
		e.blocks += 1 + len(in.Labels)/targetsPerBlock
	case wasmbin.OpCallIndirect:
		e.slow += slowPerIndirect
		fallthrough
	case wasmbin.OpCall:
		e.calls++
		e.passed += int(in.Signature.Params + in.Signature.Results)
	case wasmbin.OpPrefixMisc, wasmbin.OpMemoryGrow:
		e.calls++
		if in.IsMisc(wasmbin.MiscMemoryFill) || in.IsMisc(wasmbin.MiscTableFill) {
			e.blocks += blocksPerIf
		}
	}

	switch top := &f.frames[len(f.frames)-1]; in.Op {
	case wasmbin.OpElse:
		e.height = top.height + int(top.signature.Params)
	case wasmbin.OpEnd:
		e.height = top.height + int(top.signature.Results)
	default: // unreachable code may pop what is not there
		e.height = max(e.height+stackChange(in), top.height)
	}
	e.maxHeight = max(e.maxHeight, e.height)
}

// estimate returns the time and the memory to compile the function. The factors
// are fitted to wazero v1.12.0; BenchmarkLargestAccepted shows how well they hold.
func (f *function) estimate() (nanoseconds, bytes float64) {
	e := f.effort
	instructions, slow, blocks := float64(e.instructions), float64(e.slow), float64(e.blocks)
	calls, passed := float64(e.calls), float64(e.passed)
	values := float64(f.Locals) + float64(e.maxHeight)
	reloads := calls * float64(f.module.mutableGlobals+1) // each call may change each global

	nanoseconds = 300*instructions + 8000*slow + 1000*(calls+passed) + 250*reloads +
		blocks*(5*blocks+slow) + 60*values*values + (400+2*values)*values*blocks
	bytes = 180*instructions + 4600*slow + 1500*calls + 460*passed + 180*reloads + 250*values*blocks
	return nanoseconds, bytes
}

// checkEstimate adds a finished function to the module's estimate, and fails if either is
// over its limit.
func (f *function) checkEstimate() {
	estimate, bytes := f.estimate()
	if estimate > float64(maxFunctionEffort) || bytes > maxFunctionMemory {
		f.Failf("too complex: with %d instructions, %d basic blocks and %d locals it could take over %v or %d MiB to compile: "+
			"build with optimisation, or split the function",
			f.effort.instructions, f.effort.blocks, f.Locals, maxFunctionEffort, maxFunctionMemory>>20)
	}
	f.module.codeEffort += estimate
	if err := f.module.checkEffort(); err != nil {
		f.Fail(err)
	}
}

// effort estimates the time to compile the module, as far as it has been read.
// For each function wazero goes through all globals and types.
func (m *module) effort() time.Duration {
	helpers := float64(len(m.added.helpers))
	globals := float64(m.Globals) + float64(len(m.added.references))
	perFunction := 10_000 + 60*globals + 12*float64(m.TypeCount())
	perHelper := 300_000 + perFunction + 2500*float64(m.mutableGlobals)
	return time.Duration(m.codeEffort + float64(m.definedFunctions())*perFunction + helpers*perHelper)
}

func (m *module) checkEffort() error {
	if m.effort() > maxModuleEffort {
		return fmt.Errorf("module is too complex: it could take over %v to compile: build with optimisation, or drop dependencies",
			maxModuleEffort)
	}
	return nil
}
