package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/limit"
)

const (
	maxRequestSize = 1 << 20
	maxReasonSize  = 1 << 10
)

// frameImport is an import that takes a request frame and returns a reply. The request
// points into the guest's memory, so anything that outlives the call must be copied.
type frameImport struct {
	run func(*call, []byte) ([]byte, *abi.ImportError)
	// atStart allows the import while an instance starts. Imports with side effects are not
	// allowed then, as they would run for every new instance and every check.
	atStart bool
}

var frameImports = map[abi.Import]frameImport{
	abi.ImportLog:         {run: (*call).writeLog, atStart: true},
	abi.ImportExplain:     {run: (*call).explain, atStart: true},
	abi.ImportConfig:      {run: (*call).readConfig, atStart: true},
	abi.ImportSecret:      {run: (*call).readSecret, atStart: true},
	abi.ImportHTTP:        {run: (*call).fetch},
	abi.ImportStateGet:    {run: (*call).getState},
	abi.ImportStatePut:    {run: (*call).putState},
	abi.ImportStateDelete: {run: (*call).deleteState},
	abi.ImportEmit:        {run: (*call).emit},
	abi.ImportTimerSet:    {run: (*call).setTimer},
	abi.ImportTimerCancel: {run: (*call).cancelTimer},
	abi.ImportHistory:     {run: (*call).readHistory},
	abi.ImportPublish:     {run: (*call).publish},
	abi.ImportCall:        {run: (*call).request},
	abi.ImportFail:        {run: (*call).failEvent},
}

// delivery is what one call hands to a guest. It is zero while an instance starts.
type delivery struct {
	event *abi.Event // in a batch, the first
	batch *batchCall // nil for a single event
}

func (d delivery) appendFrame(frame []byte) []byte {
	if d.batch != nil {
		return d.batch.AppendFrame(frame)
	}
	return d.event.AppendFrame(frame)
}

// size returns the number of events, which is taken as 1 while an instance starts.
func (d delivery) size() int {
	if d.batch != nil {
		return len(d.batch.Events)
	}
	return 1
}

func (d delivery) export() string {
	if d.batch != nil {
		return abi.ExportHandleBatch
	}
	return abi.ExportHandle
}

// call is the host's state during one delivery, or during an instance's start. It does
// not depend on Wasm, so native guests use the same imports.
type call struct {
	*services
	delivery
	watch       *watchdog
	memory      *memory // nil for a native guest
	ctx         context.Context
	lines       int // log lines that the guest tried to write
	explanation abi.Explanation
	outbox      outbox // unused in a batch
}

func (c *call) runImport(name abi.Import, request []byte) ([]byte, *abi.ImportError) {
	fn, ok := frameImports[name]
	switch {
	case !ok:
		return nil, failf(abi.CodeInvalid, "no import %q takes a frame", name)
	case c.event == nil && !fn.atStart:
		return nil, failf(abi.CodeInvalid, "%s cannot be used while an instance starts; call it from the handler", name)
	}
	reply, err := fn.run(c, request)
	if err != nil {
		err.Message = c.log.sanitize(err.Message, maxReasonSize)
	}
	return reply, err
}

func failf(code abi.Code, format string, args ...any) *abi.ImportError {
	return &abi.ImportError{Code: code, Message: fmt.Sprintf(format, args...)}
}

// importError converts err, keeping its abi.Code if it has one.
func importError(err error) *abi.ImportError {
	code, ok := errors.AsType[abi.Code](err)
	if !ok || code >= 0 {
		code = abi.CodeUnavailable
	}
	return &abi.ImportError{Code: code, Message: err.Error()}
}

// parseRequest checks a request's size and parses it.
func parseRequest(request []byte, parse func([]byte) error) *abi.ImportError {
	return parseUpTo(maxRequestSize, request, parse)
}

func parseUpTo(limit int, request []byte, parse func([]byte) error) *abi.ImportError {
	if len(request) > limit {
		return failf(abi.CodeLimit, "the request is %d bytes; the limit is %s", len(request), byteSize(int64(limit)))
	}
	if err := parse(request); err != nil {
		return &abi.ImportError{Code: abi.CodeInvalid, Message: err.Error()}
	}
	return nil
}

func (c *call) explain(request []byte) ([]byte, *abi.ImportError) {
	var explanation abi.Explanation
	if err := parseRequest(request, explanation.ParseFrame); err != nil {
		return nil, err
	}
	c.explanation = c.accept(explanation)
	return nil, nil
}

// accept applies the limits to a guest's explanation.
func (c *call) accept(explanation abi.Explanation) abi.Explanation {
	reason := c.log.sanitize(explanation.Reason, maxReasonSize)
	c.writeHint(hintFor(reason))
	return abi.Explanation{Reason: reason, Delay: min(explanation.Delay, limit.Delay)}
}

func (c *call) writeLog(request []byte) ([]byte, *abi.ImportError) {
	var line abi.Log
	if err := parseRequest(request, line.ParseFrame); err != nil {
		c.log.dropped.Add(1)
		return nil, err
	}
	if level := slogLevel(line.Level); c.allowLine(level) {
		message := c.log.sanitize(line.Message, maxLineSize)
		c.log.write(c, level, message, slog.String("from", "guest"), c.log.guestAttrs(line.Attrs, maxLineSize-len(message)))
		// The frame holds the message and the attributes as plain text.
		c.writeHint(hintFor(string(request[:min(len(request), maxLineSize)])))
	}
	return nil, nil
}

// allowLine reports whether a line may be logged, and counts it against the limits of the
// call and of the plugin. A line at a disabled level is not counted.
func (c *call) allowLine(level slog.Level) bool {
	if !c.log.logger.Enabled(c.ctx, level) {
		return false
	}
	c.lines++
	if c.lines > limit.LogLinesPerCall*c.size() || !c.log.lines.Allow() {
		c.log.dropped.Add(1)
		return false
	}
	return true
}

// result converts the status that the guest returned, and reports whether the instance
// can be reused.
func (c *call) result(status abi.Status) (*abi.Failure, bool) {
	switch status {
	case abi.Ack:
		return nil, true
	case abi.Nak, abi.Term:
		return failureFor(status, c.explanation), true
	}
	return &abi.Failure{
		Reason: fmt.Sprintf("%s returned %d; it must return 0 (Ack), 1 (Nak) or 2 (Term)", c.export(), int32(status)),
		Fault:  abi.FaultStatus,
	}, false
}

// failureFor returns the failure for a Nak or a Term.
func failureFor(status abi.Status, explanation abi.Explanation) *abi.Failure {
	reason := cmp.Or(explanation.Reason, "the guest gave no reason")
	if status == abi.Term {
		return &abi.Failure{Reason: reason, Cause: abi.ErrUnprocessable}
	}
	return &abi.Failure{Reason: reason, Delay: explanation.Delay}
}

// settle flushes the outboxes of the events that succeeded. It takes the guest's failure, if
// any, and whether the guest returned a valid status. It returns the delivery's failure.
func (c *call) settle(failure *abi.Failure, returned bool) *abi.Failure {
	if c.batch != nil {
		return c.settleBatch(failure, returned)
	}
	if tooDeep := c.depthFailure(&c.outbox); tooDeep != nil {
		return tooDeep
	}
	if failure != nil || c.outbox.isEmpty() {
		return failure
	}
	flush, cancel := c.newFlusher()
	defer cancel()
	return flush(&c.outbox)
}

// heldSize returns the bytes that the host holds of the guest's outboxes and reasons.
func (c *call) heldSize() int {
	if c.batch != nil {
		return c.batch.queuedSize + c.batch.reasonsSize
	}
	return c.outbox.size
}

// end drops the context, the event and its outbox, so that an idle instance does not keep
// them alive.
func (c *call) end() {
	c.log.reportDroppedIfDue()
	c.ctx, c.delivery, c.outbox = nil, delivery{}, outbox{}
}
