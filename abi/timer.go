package abi

// tagTimerKey is the tag that a timer's request adds to an event frame.
const tagTimerKey = 19

// TimerRequest is the request of [ImportTimerSet] and [ImportTimerCancel]. The event's Time is
// when the timer falls due.
type TimerRequest struct {
	FollowUp
	Key string
}

// AppendFrame appends the request's frame to frame.
func (r *TimerRequest) AppendFrame(frame []byte) []byte {
	return r.FollowUp.AppendFrame(appendField(frame, tagTimerKey, r.Key))
}

// ParseFrame fills an empty request from a frame. Data points into frame.
func (r *TimerRequest) ParseFrame(frame []byte) error {
	f := fields{frame: frame, err: r.FollowUp.ParseFrame(frame)}
	for f.next() {
		if f.tag == tagTimerKey {
			r.Key = f.text()
		}
	}
	return f.err
}

// TimerChange sets or cancels the timer of a key.
type TimerChange struct {
	// Cause is the event whose handler has asked for the change. The key is private to its tenant.
	Cause *Event
	Key   string
	// Event is delivered at its Time. It needs an ID, from which its idempotency key is
	// derived, and a Type. A nil Event cancels the timer.
	Event *Event
}
