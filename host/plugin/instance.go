package plugin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/budget"
)

var errNoHandler = errors.New("the module registered no handler; register one while it starts: in TypeScript by on at the top level, and in Go by sdk.Handle, sdk.On or sdk.HandleBatch in func init, because main is never run")

const (
	noEventHandler = "the module handles only batches; set batch on its reactor, or register a handler of single events"
	noBatchHandler = "the module does not handle batches; remove batch from its reactor, or register a handler of batches, in Go by sdk.HandleBatch"
)

// instance is one running copy of a module.
type instance struct {
	// self is the context of every call into the guest. Host functions find the instance in
	// it. It is created once, so that a call allocates nothing.
	self   context.Context
	module api.Module
	memory *memory
	slot   [1]uint64 // an entry's argument and result

	handle, handleBatch entry

	call           call
	watch          watchdog
	stack          callStack // of the function that runs
	tables         tables
	stdout, stderr output
	frame          []byte     // the event or batch, in a buffer that is reused
	pending        []byte     // what the read import returns
	blockedIn      abi.Import // the import in which the watchdog stopped the guest, if any
	reported       registration
}

// entry is an export that takes deliveries. It is zero if the guest has no such handler.
type entry struct {
	fn    api.Function
	stack callStack
}

// registration is what an SDK has reported about its handlers.
type registration struct {
	ready     bool // it has called ready
	noHandler bool // the last such call reported 0 handlers
	batch     bool // it has called ready_batch
}

type instanceKey struct{}

func instanceOf(ctx context.Context) *instance { return ctx.Value(instanceKey{}).(*instance) }

func startInstance(ctx, poolCtx context.Context, mod *module, cfg Config, svc *services, account *budget.Account) (runner, error) {
	mem, err := newMemory(mod.initialMemory, cfg.Memory, account)
	if err != nil {
		return nil, err
	}
	in := &instance{memory: mem, call: call{services: svc}}
	in.watch = watchdog{limit: cfg.Timeout, poolCtx: poolCtx, task: svc.cpu.NewTask(), plugin: svc}
	mem.watch = &in.watch
	in.self = context.WithValue(context.Background(), instanceKey{}, in)
	in.stdout = output{name: "stdout", call: &in.call, watch: &in.watch}
	in.stderr = output{name: "stderr", call: &in.call, watch: &in.watch, detectsCrash: true}

	in.begin(ctx, delivery{})
	if err = in.initialize(mod); err != nil {
		err = fmt.Errorf("the module failed to start: %w", err)
	} else if events, batches := in.handles(); !events && !batches {
		err = errNoHandler
	}
	in.end()
	if err != nil {
		in.close()
		return nil, err
	}
	return in, nil
}

// initialize runs the module's start function and its _initialize.
func (in *instance) initialize(mod *module) (err error) {
	if err := in.memory.charge(); err != nil {
		return err
	}
	// Copying a module's data takes long and does not tick, so it needs a slot from the start.
	defer in.watch.releaseCPU()
	if !in.watch.acquireCPU() {
		return in.fail(in.watch.cause)
	}
	config := wazero.NewModuleConfig().
		WithName("").
		WithStartFunctions().
		WithStdout(&in.stdout).
		WithStderr(&in.stderr).
		WithRandSource(randomSource{&in.watch, rand.Reader}).
		WithSysWalltime().
		WithSysNanotime().
		WithNanosleep(in.watch.sleep).
		WithOsyield(runtime.Gosched)
	if in.call.fixed.IsSet() {
		config = in.withFixedSource(config)
	}
	in.module, err = mod.runtime.InstantiateModule(experimental.WithMemoryAllocator(in.self, in.memory), mod.code, config)
	if err != nil {
		return in.failInstantiation(err)
	}
	in.tables = tablesOf(in.module)
	if initialize := in.module.ExportedFunction(abi.ExportInitialize); initialize != nil {
		in.stack = callStackOf(initialize)
		if err := initialize.CallWithStack(in.self, nil); err != nil {
			return in.fail(err)
		}
	}
	// Initializing memory and tables does not tick, so check the time limit here.
	if in.watch.remaining() <= 0 {
		in.watch.cause = errTimeLimit
		return in.fail(errTimeLimit)
	}
	if !in.reported.noHandler {
		in.handle = in.entry(abi.ExportHandle)
	}
	if in.reported.batch || !in.reported.ready {
		in.handleBatch = in.entry(abi.ExportHandleBatch)
	}
	in.stack = callStack{}
	return in.chargeOverhead()
}

func (in *instance) entry(export string) entry {
	fn := in.module.ExportedFunction(export)
	if fn == nil || !signatureOf(fn.Definition()).equal(handleSignature) {
		return entry{}
	}
	return entry{fn, callStackOf(fn)}
}

func (in *instance) handles() (events, batches bool) {
	return in.handle.fn != nil, in.handleBatch.fn != nil
}

func (in *instance) run(ctx context.Context, d delivery) (failure *abi.Failure, reusable bool) {
	target, missing := &in.handle, noEventHandler
	if d.batch != nil {
		target, missing = &in.handleBatch, noBatchHandler
	}
	if target.fn == nil {
		return &abi.Failure{Reason: missing}, true
	}
	in.stack = target.stack
	in.frame = d.appendFrame(in.frame[:0])
	if in.call.fixed.IsSet() {
		in.beginFixedCall(d)
	}
	in.pending = in.frame
	in.slot[0] = uint64(len(in.frame))
	in.begin(ctx, d)
	var err error
	if len(in.frame) >= pageSize {
		err = in.chargeOverhead()
	}
	if err == nil {
		err = target.fn.CallWithStack(in.self, in.slot[:])
	}
	in.watch.releaseCPU()
	if err != nil {
		failure = in.fail(err)
	} else {
		failure, reusable = in.call.result(abi.Status(api.DecodeI32(in.slot[0])))
	}
	failure = in.call.settle(failure, reusable)
	in.end()
	return failure, reusable && in.memory.account.EndCall()
}

func (in *instance) begin(ctx context.Context, d delivery) {
	in.call = call{services: in.call.services, watch: &in.watch, memory: in.memory, ctx: ctx, delivery: d}
	in.memory.refused = false
	in.watch.start(ctx)
}

func (in *instance) end() {
	in.stdout.flush()
	in.stderr.flush()
	in.call.end()
	in.memory.dropBodies()
	in.watch.ctx, in.pending = nil, nil
}

func (in *instance) close() {
	if in.module != nil {
		// Closing fails only on an open file, and a guest has none.
		_ = in.module.Close(in.self)
	}
	in.memory.release()
}
