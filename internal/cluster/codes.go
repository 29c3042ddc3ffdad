package cluster

import (
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

// The server's codes that the client has no name for.
const (
	codeNoPeers           = 10005
	codeUnavailable       = 10008
	codeNotLeader         = 10009
	codeNoResources       = 10023
	codeStreamOffline     = 10118
	codeConsumerOffline   = 10119
	codeDuplicateInFlight = 10158

	// CodeRivalInFlight refuses a conditional write while another is still being replicated.
	CodeRivalInFlight = 10164
)

// CodeOf gives the code of the server's refusal, or 0 for any other error.
func CodeOf(err error) jetstream.ErrorCode {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.ErrorCode
	}
	return 0
}

// IsAbsence says that a code is no verdict: the server cannot give one yet.
func IsAbsence(code jetstream.ErrorCode) bool {
	switch code {
	case codeUnavailable, codeNotLeader, codeStreamOffline, codeConsumerOffline, codeDuplicateInFlight:
		return true
	}
	return false
}

// IsConflict says that a write expected another revision of its subject.
func IsConflict(err error) bool {
	code := CodeOf(err)
	return code == jetstream.JSErrCodeStreamWrongLastSequence || code == CodeRivalInFlight
}
