package abi

import (
	"slices"
	"time"
)

// Message is a NATS message, and the reply of [ImportCall].
type Message struct {
	Subject string
	// Header converts to and from nats.Header. Its names are case-sensitive.
	Header map[string][]string
	Data   []byte
}

// MessageRequest is the request of [ImportPublish] and [ImportCall].
type MessageRequest struct {
	Message
	// Cause is as in [FollowUp], and is for a publish only.
	Cause int64
	// Timeout, when positive, limits a call. It is encoded in milliseconds, rounded up.
	Timeout time.Duration
}

// The tags of a message frame.
const (
	tagMessageSubject = 1
	tagMessageHeader  = 2
	tagMessageData    = 3
	tagMessageCause   = 4
	tagMessageTimeout = 5
)

// AppendFrame appends the message's frame to frame, with the headers sorted by name.
func (m *Message) AppendFrame(frame []byte) []byte {
	frame = appendField(frame, tagMessageSubject, m.Subject)
	names := make([]string, 0, len(m.Header))
	for name := range m.Header {
		names = append(names, name)
	}
	slices.Sort(names)
	for _, name := range names {
		for _, value := range m.Header[name] {
			frame = appendPair(frame, tagMessageHeader, name, value)
		}
	}
	return appendField(frame, tagMessageData, m.Data)
}

// ParseFrame fills an empty message from a frame. Data points into frame.
func (m *Message) ParseFrame(frame []byte) error {
	f := fields{frame: frame}
	for f.next() {
		switch f.tag {
		case tagMessageSubject:
			m.Subject = f.text()
		case tagMessageHeader:
			if m.Header == nil {
				m.Header = map[string][]string{}
			}
			name, value := f.pair()
			m.Header[name] = append(m.Header[name], value)
		case tagMessageData:
			m.Data = f.bytes()
		}
	}
	return f.err
}

// AppendFrame appends the request's frame to frame.
func (r *MessageRequest) AppendFrame(frame []byte) []byte {
	frame = appendNumber(frame, tagMessageCause, uint64(r.Cause))
	return r.Message.AppendFrame(appendNumber(frame, tagMessageTimeout, toMillis(r.Timeout)))
}

// ParseFrame fills an empty request from a frame. Data points into frame.
func (r *MessageRequest) ParseFrame(frame []byte) error {
	f := fields{frame: frame, err: r.Message.ParseFrame(frame)}
	for f.next() {
		switch f.tag {
		case tagMessageCause:
			r.Cause = int64(f.number())
		case tagMessageTimeout:
			r.Timeout = fromMillis(f.number())
		}
	}
	return f.err
}
