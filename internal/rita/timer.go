package rita

import (
	"fmt"
	"time"

	"github.com/rita-host/rita-host/abi"
)

// MetaTimerKey is the metadata key in which a timer's event has its key.
const MetaTimerKey = "timer-key"

const (
	maxTimerKey = 1 << 10
	// maxTimerEvent bounds the frame of a timer's event.
	maxTimerEvent = 64 << 10
	maxTimerYears = 10
)

// CheckTimer returns the reason why a timer cannot be changed so, as an [*abi.ImportError].
func CheckTimer(change abi.TimerChange, now time.Time) error {
	fail := func(code abi.Code, format string, args ...any) error {
		return &abi.ImportError{Code: code, Message: fmt.Sprintf(format, args...)}
	}
	switch ev := change.Event; {
	case change.Key == "":
		return fail(abi.CodeInvalid, "the timer's key is empty; name it, as after its entity")
	case len(change.Key) > maxTimerKey:
		return fail(abi.CodeLimit, "the timer's key is %d bytes; the limit is 1 KiB: use a hash of it", len(change.Key))
	case ev == nil:
		return nil
	case ev.Type == "":
		return fail(abi.CodeInvalid, `the timer's event has no type; say what is due, such as "reminder-due"`)
	case ev.Time.Unix() <= 0:
		return fail(abi.CodeInvalid, "the timer's time is missing, or before 1970; say when it falls due")
	case ev.Time.Unix() > now.AddDate(maxTimerYears, 0, 0).Unix():
		return fail(abi.CodeLimit, "the timer's time is more than %d years ahead; check its unit", maxTimerYears)
	}
	if size := len(change.Event.AppendFrame(nil)); size > maxTimerEvent {
		return fail(abi.CodeLimit, "the timer's event is %d bytes; the limit is 64 KiB: leave large data in state or history", size)
	}
	return nil
}
