package sdk

import "github.com/rita-host/rita-host/abi"

// The ways in which a call to the host fails, for errors.Is. None of them wraps
// [ErrUnprocessable], so a handler that returns one has its event retried.
var (
	// ErrDenied says that host.toml does not grant the call.
	ErrDenied error = abi.CodeDenied
	// ErrNotFound says that there is no such config value, secret or state key.
	ErrNotFound error = abi.CodeNotFound
	// ErrConflict says that a conditional write found another revision.
	ErrConflict error = abi.CodeConflict
	// ErrLimit says that the call or its reply is over a limit or quota.
	ErrLimit error = abi.CodeLimit
	// ErrUnavailable says that the network or a server failed. The call may
	// have taken effect.
	ErrUnavailable error = abi.CodeUnavailable
	// ErrInvalid says that the call is malformed, as by a line break in a header.
	ErrInvalid error = abi.CodeInvalid
)
