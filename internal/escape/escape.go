// Package escape escapes untrusted text so that it cannot control a terminal.
package escape

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Ellipsis marks the end of truncated text.
const Ellipsis = "…"

// Text escapes, as in Go source, invalid UTF-8 and each character for which keep returns
// false, except the joiners and flags that scripts and emoji need. A result
// longer than limit bytes is truncated and ends in [Ellipsis].
func Text(text string, limit int, keep func(rune) bool) string {
	var out strings.Builder
	out.Grow(max(0, min(len(text), limit)))
	for before := rune(0); text != ""; {
		r, size := utf8.DecodeRuneInString(text)
		piece := text[:size]
		if flag := flagAt(text); flag != "" {
			piece, size = flag, len(flag)
		} else if invalid := r == utf8.RuneError && size == 1; invalid || !keep(r) && !joins(before, r, text[size:]) {
			quoted := strconv.Quote(piece)
			piece = quoted[1 : len(quoted)-1]
		}
		if out.Len()+len(piece) > limit {
			return out.String() + Ellipsis
		}
		out.WriteString(piece)
		text, before = text[size:], r
	}
	return out.String()
}
