package plugin

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/rita-host/rita-host/abi"
)

const (
	maxRequestSize = 1 << 20
	maxReasonSize  = 1 << 10
	maxDelay       = 24 * time.Hour
)

// frameImports are the imports that take a request frame and give a reply.
var frameImports = map[abi.Import]func(*call, []byte) ([]byte, *abi.ImportError){
	abi.ImportLog:     (*call).writeLog,
	abi.ImportExplain: (*call).explain,
}

// call is the host's side of one delivery, or of an instance's start. It knows
// nothing of Wasm, so native guests get the very same imports.
type call struct {
	ctx         context.Context
	event       *abi.Event // nil while an instance starts
	log         *guestLog
	lines       int // log lines asked for
	explanation abi.Explanation
}

func (c *call) runImport(name abi.Import, request []byte) ([]byte, *abi.ImportError) {
	run, ok := frameImports[name]
	if !ok {
		return nil, &abi.ImportError{Code: abi.CodeInvalid, Message: fmt.Sprintf("no import %q takes a frame", name)}
	}
	return run(c, request)
}

// parseRequest hands a request of acceptable size to its frame's parser.
func parseRequest(request []byte, parse func([]byte) error) *abi.ImportError {
	if len(request) > maxRequestSize {
		return &abi.ImportError{
			Code:    abi.CodeLimit,
			Message: fmt.Sprintf("the request is %d bytes; the limit is %s", len(request), byteSize(maxRequestSize)),
		}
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
	c.explanation = abi.Explanation{
		Reason: printable(explanation.Reason, maxReasonSize),
		Delay:  min(explanation.Delay, maxDelay),
	}
	return nil, nil
}

func (c *call) writeLog(request []byte) ([]byte, *abi.ImportError) {
	var line abi.Log
	if err := parseRequest(request, line.ParseFrame); err != nil {
		c.log.dropped.Add(1)
		return nil, err
	}
	if level := slogLevel(line.Level); c.admitLine(level) {
		message := printable(line.Message, maxLineSize)
		c.log.write(c, level, message, slog.String("from", "guest"), guestAttrs(line.Attrs, maxLineSize-len(message)))
	}
	return nil, nil
}

// admitLine charges a line to the budgets of the call and of the plugin, unless
// the logger would ignore it anyway.
func (c *call) admitLine(level slog.Level) bool {
	if !c.log.logger.Enabled(c.ctx, level) {
		return false
	}
	c.lines++
	if c.lines > maxLinesPerCall || !c.log.lines.Allow() {
		c.log.dropped.Add(1)
		return false
	}
	return true
}

// result is the outcome of a handler that returned, and whether its instance is
// intact.
func (c *call) result(status abi.Status) (*abi.Failure, bool) {
	const unexplained = "the guest gave no reason"
	switch status {
	case abi.Ack:
		return nil, true
	case abi.Nak:
		return &abi.Failure{Reason: cmp.Or(c.explanation.Reason, unexplained), Delay: c.explanation.Delay}, true
	case abi.Term:
		return &abi.Failure{Reason: cmp.Or(c.explanation.Reason, unexplained), Cause: abi.ErrUnprocessable}, true
	}
	return &abi.Failure{
		Reason: fmt.Sprintf("handle returned %d; it must return 0 (Ack), 1 (Nak) or 2 (Term)", int32(status)),
		Fault:  abi.FaultStatus,
	}, false
}

// end lets go of the event and the context, which an idle instance must not
// keep alive.
func (c *call) end() {
	c.log.reportDroppedSometimes()
	c.ctx, c.event = nil, nil
}
