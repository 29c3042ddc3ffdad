package plugin

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

const ellipsis = "…"

// printable makes a guest's text one line of valid UTF-8 that cannot steer a
// terminal: whatever is not graphic is escaped as in Go source. Text beyond
// limit bytes gives way to an ellipsis.
func printable(text string, limit int) string {
	return escape(text, limit, unicode.IsGraphic)
}

// printableLines is printable for a stack, which keeps its layout.
func printableLines(text string, limit int) string {
	return escape(text, limit, func(r rune) bool { return r == '\n' || r == '\t' || unicode.IsGraphic(r) })
}

func escape(text string, limit int, keep func(rune) bool) string {
	var out strings.Builder
	out.Grow(max(0, min(len(text), limit)))
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		piece := text[:size]
		if invalid := r == utf8.RuneError && size == 1; invalid || !keep(r) {
			quoted := strconv.Quote(piece)
			piece = quoted[1 : len(quoted)-1]
		}
		if out.Len()+len(piece) > limit {
			return out.String() + ellipsis
		}
		out.WriteString(piece)
		text = text[size:]
	}
	return out.String()
}

func byteSize(n int64) string { return humanize.IBytes(uint64(n)) }
