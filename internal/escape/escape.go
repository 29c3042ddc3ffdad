// Package escape keeps text from users and guests from steering a terminal.
package escape

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Ellipsis ends a text that was cut.
const Ellipsis = "…"

// Text spells out, as Go source does, invalid UTF-8 and each character that keep
// refuses. A result of more than limit bytes is cut there, and ends in [Ellipsis].
func Text(text string, limit int, keep func(rune) bool) string {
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
			return out.String() + Ellipsis
		}
		out.WriteString(piece)
		text = text[size:]
	}
	return out.String()
}
