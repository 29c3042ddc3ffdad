package abi

import (
	"strconv"
)

// The exports of a guest.
const (
	// ExportMemory is the guest's linear memory. Required.
	ExportMemory = "memory"
	// ExportHandle (event_len: i32) -> i32 is called once per delivery with
	// the event frame in the pending buffer, and returns a [Status]. A module
	// needs this export, [ExportHandleBatch] or both.
	ExportHandle = "handle"
	// ExportHandleBatch (batch_len: i32) -> i32 is called with a [Batch] frame in the pending
	// buffer. It returns the [Status] of every event that it has not passed to [ImportFail].
	ExportHandleBatch = "handle_batch"
	// ExportInitialize () -> () is called once per instance under the time
	// limit. Optional.
	ExportInitialize = "_initialize"
)

// ImportModule is the name of the module from which a guest imports the host's functions.
const ImportModule = "rita_v1"

// Import names a function of [ImportModule].
//
// Unless its comment says otherwise, an import is (ptr: i32, len: i32) -> i32:
// it takes a request frame, puts its reply into the pending buffer and returns
// the reply's length. On failure it returns a negative [Code] and the pending
// buffer holds a message. Only a pointer out of range traps.
type Import string

const (
	// ImportRead (ptr: i32, cap: i32) -> i32 returns the length of the
	// pending buffer, and copies the buffer to ptr when it fits into cap. The
	// buffer stays as it is.
	ImportRead Import = "read"
	// ImportLog takes a [Log] frame and writes it to the host's log. Its reply
	// is empty.
	ImportLog Import = "log"
	// ImportExplain takes an [Explanation] frame for the Nak or Term that handle is about to
	// return. The last call wins. Its reply is empty.
	ImportExplain Import = "explain"
	// ImportReady (handlers: i32) -> () lets an SDK report during start-up how
	// many handlers of single events are registered. A module whose last report is 0
	// is refused at load, unless it handles batches. Calling it is optional.
	ImportReady Import = "ready"
	// ImportReadyBatch () -> () lets an SDK report during start-up that a handler of batches
	// is registered. A module that calls [ImportReady] handles batches only if it calls this too.
	ImportReadyBatch Import = "ready_batch"
	// ImportFail takes an [EventFailure] frame, which settles one event of a batch. The last
	// call for an event wins. Its reply is empty.
	ImportFail Import = "fail"
	// ImportHTTP takes a [Request] frame and replies with a [Response] frame.
	ImportHTTP Import = "http"
	// ImportConfig takes an [Entry] frame with a key, and replies with the value of that
	// config entry, not framed, or fails with [CodeNotFound].
	ImportConfig Import = "config"
	// ImportSecret is [ImportConfig] for a secret.
	ImportSecret Import = "secret"
	// ImportStateGet takes an [Entry] frame with a key, and replies with an
	// [Entry] frame with value and revision, or fails with [CodeNotFound].
	ImportStateGet Import = "state_get"
	// ImportStatePut takes a [Write] frame and replies with an [Entry] frame with
	// the new revision, or fails with [CodeConflict].
	ImportStatePut Import = "state_put"
	// ImportStateDelete takes an [Entry] frame with a key, which need not exist.
	// Its reply is empty.
	ImportStateDelete Import = "state_delete"
	// ImportEmit takes a [FollowUp] frame with entity, type, and optionally codec,
	// data and metadata. The event is published if its cause ends in Ack. Its reply
	// is empty.
	ImportEmit Import = "emit"
	// ImportTimerSet takes a [TimerRequest] frame with key, time, type, and optionally entity,
	// codec, data and metadata. The timer is set if its cause ends in Ack. Its reply is empty.
	ImportTimerSet Import = "timer_set"
	// ImportTimerCancel is [ImportTimerSet] with only a key, whose timer it removes if there is one.
	ImportTimerCancel Import = "timer_cancel"
	// ImportHistory takes a [HistoryRequest] frame and replies with a [HistoryPage] frame.
	ImportHistory Import = "history"
	// ImportPublish takes a [MessageRequest] frame. The message is stored in a stream if its
	// cause ends in Ack. Its reply is empty.
	ImportPublish Import = "publish"
	// ImportCall takes a [MessageRequest] frame and replies with a [Message] frame, or fails
	// with [CodeNoResponders].
	ImportCall Import = "call"
)

// Status is what handle returns. Any other number is a fault.
type Status int32

const (
	// Ack means that the event was handled.
	Ack Status = 0
	// Nak asks for the event to be redelivered.
	Nak Status = 1
	// Term rejects the event for good: no retry would help.
	Term Status = 2
)

func (s Status) String() string {
	switch s {
	case Ack:
		return "ack"
	case Nak:
		return "nak"
	case Term:
		return "term"
	}
	return "status " + strconv.Itoa(int(s))
}

// Code is the negative number that a failed import returns. It is an error, so
// errors.Is matches an [*ImportError] against it.
type Code int32

const (
	// CodeInvalid means that the request is malformed.
	CodeInvalid Code = -1
	// CodeLimit means that the request or its reply is over a stated limit.
	CodeLimit Code = -2
	// CodeDenied means that the operator has not granted the request.
	CodeDenied Code = -3
	// CodeNotFound means that there is no such key.
	CodeNotFound Code = -4
	// CodeConflict means that a conditional write found another revision.
	CodeConflict Code = -5
	// CodeUnavailable means that the network or the server failed. The request
	// may have taken effect.
	CodeUnavailable Code = -6
	// CodeNoResponders means that nothing listens on the subject of a call.
	CodeNoResponders Code = -7
)

func (c Code) Error() string {
	switch c {
	case CodeInvalid:
		return "invalid request"
	case CodeLimit:
		return "over a limit"
	case CodeDenied:
		return "not granted"
	case CodeNotFound:
		return "not found"
	case CodeConflict:
		return "revision conflict"
	case CodeUnavailable:
		return "unavailable"
	case CodeNoResponders:
		return "no responders"
	}
	return "error code " + strconv.Itoa(int(c))
}

// ImportError is a failed import: its code and the host's message.
type ImportError struct {
	Code    Code
	Message string
}

func (e *ImportError) Error() string { return e.Message }

// Unwrap returns the code.
func (e *ImportError) Unwrap() error { return e.Code }
