package escape

import (
	"math"
	"testing"
	"unicode"
)

func TestTextKeepsWritingAndEscapesControls(t *testing.T) {
	const persian, family = "می\u200cخواهم", "👨\u200d👩\u200d👧"
	for _, kept := range []string{persian, family, "PDF\u200cها", "🏳\ufe0f\u200d🌈", "שלום עולם", "a" + taggedFlags[1] + "b"} {
		if got := Text(kept, math.MaxInt, unicode.IsGraphic); got != kept {
			t.Errorf("%+q became %+q", kept, got)
		}
	}
	for text, want := range map[string]string{
		"ad\u200dmin":          `ad\u200dmin`,
		"\u200c":               `\u200c`,
		"\xff\u200d":           `\xff\u200d`,
		"ש\u202eש\u2067\u200f": `ש\u202eש\u2067\u200f`,
		"é\x1b[2J\u200b\u009b": `é\x1b[2J\u200b\u009b`,
		"🏴\U000e0067":          `🏴\U000e0067`,
	} {
		if got := Text(text, math.MaxInt, unicode.IsGraphic); got != want {
			t.Errorf("%+q became %+q, want %+q", text, got, want)
		}
	}
	for text, want := range map[string]string{persian + "\n": `"` + persian + `\n"`, "a\u200db": `"a\u200db"`, `é\u200d`: `"é\\u200d"`} {
		if got := Quote(text); got != want {
			t.Errorf("%+q is quoted as %+q, want %+q", text, got, want)
		}
	}
}
