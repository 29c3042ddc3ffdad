// Package logging creates the command's logger.
package logging

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime"
	"strings"
	"sync"

	"golang.org/x/term"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
	"github.com/rita-host/rita-host/internal/escape"
)

// New returns a logger that writes to w in the format "text" or "json", at the
// named level and above.
func New(w io.Writer, format, level string) (*slog.Logger, error) {
	var minLevel slog.Level
	if err := minLevel.UnmarshalText([]byte(level)); err != nil {
		return nil, fmt.Errorf("unknown log level %q; use debug, info, warn or error", level)
	}
	switch format {
	case "json":
		return slog.New(slog.NewJSONHandler(text.JSONWriter{To: w}, &slog.HandlerOptions{Level: minLevel})), nil
	case "text":
		out := &output{w: w, color: useColor(w)}
		attrs := slog.NewTextHandler(&out.attrs, &slog.HandlerOptions{Level: minLevel})
		return slog.New(textHandler{attrs: attrs, out: out}), nil
	}
	return nil, fmt.Errorf("unknown log format %q; use text or json", format)
}

func useColor(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && runtime.GOOS != "windows" &&
		os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// textHandler writes records for people: time, level, message, attributes, and
// below them any value of several lines, such as a stack. Guests and events
// supply some of that text, so all of it is escaped.
type textHandler struct {
	attrs slog.Handler // formats and quotes attributes into out.attrs
	out   *output
}

type output struct {
	mu    sync.Mutex
	w     io.Writer
	color bool
	attrs bytes.Buffer
}

const (
	blockIndent = "    | "
	// zeroRecordPrefix is what slog writes for a zero Record, before its attributes.
	zeroRecordPrefix = `level=INFO msg=""`
)

func (h textHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return h.attrs.Enabled(ctx, level)
}

func (h textHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return textHandler{h.attrs.WithAttrs(attrs), h.out}
}

func (h textHandler) WithGroup(name string) slog.Handler {
	return textHandler{h.attrs.WithGroup(name), h.out}
}

func (h textHandler) Handle(ctx context.Context, record slog.Record) error {
	var inline slog.Record
	var blocks strings.Builder
	record.Attrs(func(attr slog.Attr) bool {
		if lines, ok := multiLine(attr.Value); ok {
			fmt.Fprintf(&blocks, "%s%s: %s\n", blockIndent, text.Escape(attr.Key), text.EscapeLines(lines, blockIndent))
		} else {
			inline.AddAttrs(attr)
		}
		return true
	})

	h.out.mu.Lock()
	defer h.out.mu.Unlock()
	h.out.attrs.Reset()
	if err := h.attrs.Handle(ctx, inline); err != nil {
		return err
	}
	_, err := fmt.Fprintf(h.out.w, "%s %s %s%s%s",
		record.Time.Format("2006-01-02 15:04:05.000"), h.out.label(record.Level),
		text.EscapeLines(record.Message, blockIndent),
		escape.RestoreJoiners(strings.TrimPrefix(h.out.attrs.String(), zeroRecordPrefix)), blocks.String())
	return err
}

func multiLine(value slog.Value) (string, bool) {
	if kind := value.Kind(); kind != slog.KindString && kind != slog.KindAny {
		return "", false
	}
	s := value.String()
	return s, strings.Contains(s, "\n")
}

func (o *output) label(level slog.Level) string {
	const green, yellow, red = 32, 33, 31
	label := fmt.Sprintf("%-5s", level)
	color := green
	switch {
	case !o.color, level < slog.LevelInfo:
		return label
	case level >= slog.LevelError:
		color = red
	case level >= slog.LevelWarn:
		color = yellow
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", color, label)
}
