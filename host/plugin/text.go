package plugin

import (
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/rita-host/rita-host/internal/escape"
)

// printable makes a guest's text one line of valid UTF-8 that cannot steer a
// terminal: whatever is not graphic is escaped as in Go source. Text beyond
// limit bytes gives way to an ellipsis.
func printable(text string, limit int) string {
	return escape.Text(text, limit, unicode.IsGraphic)
}

// printableLines is printable for a stack, which keeps its layout.
func printableLines(text string, limit int) string {
	return escape.Text(text, limit, func(r rune) bool { return r == '\n' || r == '\t' || unicode.IsGraphic(r) })
}

func byteSize(n int64) string { return humanize.IBytes(uint64(n)) }
