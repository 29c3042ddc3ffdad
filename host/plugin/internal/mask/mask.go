// Package mask hides secret values in text that is meant for people.
package mask

import (
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// Mark stands for a run of secret bytes.
	Mark = "***"
	// Reach is how much text a [Masker] must see on each side of a cut to know
	// whether a secret crosses it. Longer secrets are looked for in pieces.
	Reach = 256
	// minFragment keeps parts and encodings of a secret that are as short as "}"
	// from being masked everywhere.
	minFragment = 4

	ellipsis = "…"
)

// Masker knows a set of secrets. Its zero value knows none.
type Masker struct{ patterns []string }

// New returns a masker for the secrets and their usual encodings.
func New(secrets []string) Masker {
	var patterns []string
	for _, secret := range secrets {
		for _, form := range forms(secret) {
			for len(form) > 2*Reach {
				patterns, form = append(patterns, form[:Reach]), form[Reach:]
			}
			patterns = append(patterns, form[:min(len(form), Reach)], form[max(0, len(form)-Reach):])
		}
	}
	slices.Sort(patterns)
	return Masker{slices.Compact(patterns)}
}

// Hide masks text and, if it is longer than limit bytes, ends it there with an
// ellipsis. A secret that crosses the limit is masked too.
func (m Masker) Hide(text string, limit int) string {
	return m.HidePart("", text, limit, false)
}

// HidePart is Hide for a part of a stream. before is what came just before the
// part. If more may follow, an end that begins a secret is masked too.
func (m Masker) HidePart(before, text string, limit int, more bool) string {
	end, tail := len(text), ""
	if limit = max(limit, 0); end > limit {
		end, tail = limit, ellipsis
		for end > max(0, limit-utf8.UTFMax) && !utf8.RuneStart(text[end]) {
			end--
		}
	}
	if len(m.patterns) == 0 {
		return text[:end] + tail
	}
	secret := m.locate(before+text[:min(len(text), end+Reach)], more)[len(before):]
	var out strings.Builder
	for i := range end {
		if !secret[i] {
			out.WriteByte(text[i])
		} else if i == 0 || !secret[i-1] {
			out.WriteString(Mark)
		}
	}
	return out.String() + tail
}

// locate marks each byte that is part of a secret. Matches may overlap, so
// replacing one after another could leave parts of them.
func (m Masker) locate(text string, more bool) []bool {
	secret := make([]bool, len(text))
	mark := func(from, to int) {
		for i := from; i < to; i++ {
			secret[i] = true
		}
	}
	for _, pattern := range m.patterns {
		for at, marked := 0, 0; ; at++ {
			skip := strings.Index(text[at:], pattern)
			if skip < 0 {
				break
			}
			at += skip
			mark(max(at, marked), at+len(pattern))
			marked = at + len(pattern)
		}
		for size := min(len(pattern), len(text)); more && size >= minFragment; size-- {
			if strings.HasSuffix(text, pattern[:size]) {
				mark(len(text)-size, len(text))
				break
			}
		}
	}
	return secret
}
