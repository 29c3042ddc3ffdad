package escape

import (
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const zeroWidthNonJoiner, zeroWidthJoiner = '\u200c', '\u200d'

// taggedFlags are the emoji that are spelled with tag characters: England, Scotland and
// Wales. Tags are escaped anywhere else, as they can hide text.
var taggedFlags = []string{
	"\U0001f3f4\U000e0067\U000e0062\U000e0065\U000e006e\U000e0067\U000e007f",
	"\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
	"\U0001f3f4\U000e0067\U000e0062\U000e0077\U000e006c\U000e0073\U000e007f",
}

// flagAt returns the tagged flag that text starts with, or "".
func flagAt(text string) string {
	for _, flag := range taggedFlags {
		if strings.HasPrefix(text, flag) {
			return flag
		}
	}
	return ""
}

// joins reports whether r is a joiner that shapes its neighbors, as in Persian and emoji.
// Among ASCII characters it would only make different texts look the same.
func joins(before, r rune, rest string) bool {
	if r != zeroWidthNonJoiner && r != zeroWidthJoiner {
		return false
	}
	after, _ := utf8.DecodeRuneInString(rest)
	return isShaped(before) || isShaped(after)
}

func isShaped(r rune) bool {
	return r > unicode.MaxASCII && r != utf8.RuneError && unicode.In(r, unicode.L, unicode.M, unicode.S)
}

var unquoteJoiners = strings.NewReplacer(`\\`, `\\`, `\u200c`, string(zeroWidthNonJoiner), `\u200d`, string(zeroWidthJoiner))

// RestoreJoiners undoes [strconv.Quote]'s escapes of the joiners that [Text] keeps.
func RestoreJoiners(quoted string) string {
	if !strings.Contains(quoted, `\u200`) {
		return quoted
	}
	return Text(unquoteJoiners.Replace(quoted), math.MaxInt, func(r rune) bool { return r != zeroWidthNonJoiner && r != zeroWidthJoiner })
}

// Quote is [strconv.Quote], except that it keeps the joiners that [Text] keeps.
func Quote(text string) string { return RestoreJoiners(strconv.Quote(text)) }
