package sdktest

import (
	"context"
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

// recorder is a slog.Handler that keeps the lines of package plugin.
type recorder struct{ tray[Log] }

func (r *recorder) Handle(_ context.Context, record slog.Record) error {
	line := Log{Level: record.Level, Message: record.Message}
	for attr := range record.Attrs {
		switch attr.Key {
		case "stack":
			line.Stack = attr.Value.String()
		case "guest":
			line.Attrs = map[string]string{}
			for _, own := range attr.Value.Group() {
				line.Attrs[own.Key] = own.Value.String()
			}
		}
	}
	r.add(line)
	return nil
}

func (r *recorder) Enabled(context.Context, slog.Level) bool { return true }
func (r *recorder) WithAttrs([]slog.Attr) slog.Handler       { return r }
func (r *recorder) WithGroup(string) slog.Handler            { return r }

// newTestHandler shows the log with the test's own output: on failure, or -v.
func newTestHandler(t *testing.T) slog.Handler {
	return slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelDebug})
}
