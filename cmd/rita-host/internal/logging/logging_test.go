package logging

import (
	"errors"
	"strings"
	"testing"
)

func TestTextIsReadableAndEscaped(t *testing.T) {
	var out strings.Builder
	log, err := New(&out, "text", "info")
	if err != nil {
		t.Fatal(err)
	}
	log.Debug("hidden")
	log.With("reactor", "mail").Warn("Zoë\x1b[2J\r\u202e\xff\nINFO forged",
		"entity", "a\x1b[0m", "type", "نامه\u200cها", "k\x9b", 1, "error", errors.New("panic\n\tmain.go:3\a"))
	want := `WARN  Zoë\x1b[2J\r\u202e\xff
    | INFO forged reactor=mail entity="a\x1b[0m" type="` + "نامه\u200cها" + `" "k\x9b"=1
    | error: panic
    |     main.go:3\a
`
	if got := out.String()[len("2006-01-02 15:04:05.000 "):]; got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestUnknownFormatAndLevelAreRefused(t *testing.T) {
	for _, choice := range [][2]string{{"xml", "info"}, {"json", "loud"}} {
		if _, err := New(nil, choice[0], choice[1]); err == nil || !strings.Contains(err.Error(), "use ") {
			t.Errorf("%v: got %v", choice, err)
		}
	}
}

func TestOnceSuppressesARepeatedError(t *testing.T) {
	var once Once
	a, b := errors.New("a"), errors.New("b")
	for i, step := range []struct {
		err  error
		want bool
	}{{a, true}, {a, false}, {b, true}, {nil, false}, {b, true}} {
		if got := once.IsNew(step.err); got != step.want {
			t.Errorf("step %d: got %v", i, got)
		}
	}
}
