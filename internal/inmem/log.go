package inmem

import (
	"context"
	"log/slog"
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

// Recorder is a slog.Handler that keeps the lines of package plugin.
type Recorder struct{ Tray[Log] }

// Handle keeps the guest's attributes. Of the host's it keeps a stack, and a reason,
// which joins the message.
func (r *Recorder) Handle(_ context.Context, record slog.Record) error {
	line := Log{Level: record.Level, Message: record.Message}
	for attr := range record.Attrs {
		switch attr.Key {
		case "reason":
			line.Message += ": " + attr.Value.String()
		case "stack":
			line.Stack = attr.Value.String()
		case "guest":
			line.Attrs = map[string]string{}
			for _, own := range attr.Value.Group() {
				line.Attrs[own.Key] = own.Value.String()
			}
		}
	}
	r.Add(line)
	return nil
}

// Enabled is true for every level.
func (r *Recorder) Enabled(context.Context, slog.Level) bool { return true }

// WithAttrs gives r itself.
func (r *Recorder) WithAttrs([]slog.Attr) slog.Handler { return r }

// WithGroup gives r itself.
func (r *Recorder) WithGroup(string) slog.Handler { return r }
