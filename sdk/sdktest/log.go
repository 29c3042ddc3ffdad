package sdktest

import (
	"log/slog"
	"testing"
)

// Log is one line of the host's log.
type Log struct {
	Level   slog.Level
	Message string
	// Attrs holds the attributes that the handler gave, nil when it gave none.
	Attrs map[string]string
	// Stack is set on the line that reports a fault.
	Stack string
}

// newTestHandler shows the log with the test's own output: on failure, or -v.
func newTestHandler(t *testing.T) slog.Handler {
	return slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelDebug})
}
