package sdk

import "github.com/rita-host/rita-host/abi"

// Errors from calls to the host, for use with errors.Is. None of them wraps
// [ErrUnprocessable], so if a handler returns one, its event is retried.
var (
	// ErrDenied means that host.toml does not grant the call.
	ErrDenied error = abi.CodeDenied
	// ErrNotFound means that there is no such config value, secret or state key.
	ErrNotFound error = abi.CodeNotFound
	// ErrConflict means that a conditional write found another revision.
	ErrConflict error = abi.CodeConflict
	// ErrLimit means that the call or its reply is over a limit or quota.
	ErrLimit error = abi.CodeLimit
	// ErrUnavailable means that the network or a server failed. The call may
	// have taken effect.
	ErrUnavailable error = abi.CodeUnavailable
	// ErrNoResponders means that nothing listens on the subject of a [Call].
	ErrNoResponders error = abi.CodeNoResponders
	// ErrInvalid means that the call is malformed, such as by a line break in a header.
	ErrInvalid error = abi.CodeInvalid
)
