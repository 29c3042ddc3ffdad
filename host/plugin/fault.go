package plugin

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/tetratelabs/wazero/sys"

	"github.com/rita-host/rita-host/abi"
)

// wazero exports neither its traps nor its stack traces, except as text.
const (
	wazeroStartPrefix   = "start "
	wazeroStackOverflow = "stack overflow"
	wazeroTraceHeading  = "\nwasm stack trace:\n"
)

// fail converts the error of a call into the guest to a Failure, and logs the stack of a fault.
func (in *instance) fail(err error) *abi.Failure {
	if cause := in.watch.cause; cause != nil && !errors.Is(cause, errTimeLimit) {
		return &abi.Failure{Reason: "the guest was stopped: " + cause.Error(), Cause: cause}
	}
	crash := in.stderr.takeCrash()
	fault, reason := in.diagnose(err, crashMessage(crash))
	if hint := hintFor(reason); hint != "" {
		// In the reason, as that is all that a failed load shows.
		reason += "; " + hint
	}
	failure := &abi.Failure{Reason: in.call.log.sanitize(reason, maxReasonSize), Fault: fault}
	_, trace, _ := strings.Cut(err.Error(), wazeroTraceHeading)
	in.call.log.writeStack(&in.call, failure, cmp.Or(crash, trace))
	return failure
}

// failInstantiation distinguishes a fault in the start function from a module that wazero
// could not instantiate.
func (in *instance) failInstantiation(err error) error {
	if _, exited := errors.AsType[*sys.ExitError](err); exited || strings.HasPrefix(err.Error(), wazeroStartPrefix) {
		return in.fail(err)
	}
	return fmt.Errorf("%s; a module may import only functions, and its data must fit its initial memory",
		in.call.log.sanitize(err.Error(), maxReasonSize))
}

func (in *instance) diagnose(err error, crashMessage string) (abi.Fault, string) {
	overMemory := func() string {
		return fmt.Sprintf("the memory limit of %s; raise memory, or hold less at once", byteSize(in.memory.limit))
	}
	timedOut := in.watch.cause != nil
	trap := rootCause(err).Error()
	switch {
	case errors.Is(in.watch.cause, errOverdue):
		return abi.FaultTimeout, fmt.Sprintf("ran past the time limit of %v while other calls of this module used the CPU until their own; "+
			"look for an endless loop, raise timeout, or lower concurrency", in.watch.limit)
	case timedOut && in.memory.refused:
		return abi.FaultMemory, fmt.Sprintf("ran past the time limit of %v after it hit %s", in.watch.limit, overMemory())
	case timedOut && in.blockedIn != "":
		return abi.FaultTimeout, fmt.Sprintf("ran past the time limit of %v while it waited in the import %s; raise timeout, or find out why that call is slow",
			in.watch.limit, in.blockedIn)
	case timedOut && in.call.explanation.Reason != "":
		return abi.FaultTimeout, fmt.Sprintf("%s (ran past the time limit of %v)", in.call.explanation.Reason, in.watch.limit)
	case timedOut:
		return abi.FaultTimeout, fmt.Sprintf("ran past the time limit of %v; raise timeout, or do less in one call", in.watch.limit)
	case in.memory.refused:
		return abi.FaultMemory, "hit " + overMemory()
	case errors.Is(err, errStackLimit), trap == wazeroStackOverflow:
		return abi.FaultStack, fmt.Sprintf("hit the call stack limit of %s; look for endless recursion", byteSize(maxCallStack))
	case crashMessage != "":
		return abi.FaultPanic, crashMessage
	}

	fault, reason := abi.FaultTrap, "trap: "+trap
	if exit, ok := errors.AsType[*sys.ExitError](err); ok {
		fault, reason = abi.FaultExit, fmt.Sprintf("exited with code %d; a guest must return instead", exit.ExitCode())
	}
	if last := in.call.explanation.Reason; last != "" {
		reason = last + " (" + reason + ")"
	}
	return fault, reason
}

func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
