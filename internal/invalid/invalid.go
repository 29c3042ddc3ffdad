// Package invalid has the error by which the library refuses a setting, so that
// the command can restate it in the terms of host.toml.
package invalid

// Error is one problem in a config.
type Error struct {
	// Field is the name of the Go field, or for a grant its key in host.toml.
	Field string
	// Problem gives the cause and the fix.
	Problem string
	// Sentinel is what errors.Is matches, if anything.
	Sentinel error
}

func (e *Error) Error() string { return e.Field + ": " + e.Problem }

// Unwrap returns the sentinel.
func (e *Error) Unwrap() error { return e.Sentinel }
