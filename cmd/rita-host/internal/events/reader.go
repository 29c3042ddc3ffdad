// Package events reads event files: JSON Lines, one array, or objects laid out
// in any other way.
package events

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
)

// maxEventText bounds what is read in search of one event's end.
const maxEventText = 16 << 20

var errTooLong = errors.New("the event's text is over the limit of 16 MiB; store large data elsewhere and put a reference in the event")

// Read yields the events of r one at a time, in flat memory. It passes each to
// check first, which may also change it. It ends after the first error, which
// names the line.
func Read(r io.Reader, check func(*abi.Event) error) iter.Seq2[*abi.Event, error] {
	return Scan(r, func(members []Member, _ int) (*abi.Event, error) {
		event, err := Parse(members, nil)
		if err != nil {
			return nil, err
		}
		return event, check(event)
	})
}

// Scan is [Read] for files whose objects are more than events. parse gets the
// members of each object, and the line that it starts on.
func Scan[T any](r io.Reader, parse func(members []Member, line int) (*T, error)) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		in := &input{r: text.NewReader(r), limit: maxEventText}
		s := scanner{in: in, json: json.NewDecoder(in)}
		for {
			object, err := s.next()
			if err == io.EOF { //nolint:errorlint // A wrapped EOF is an event cut short.
				return
			}
			if err != nil {
				yield(nil, err)
				return
			}
			line := s.line() - countLines(object)
			var item *T
			members, err := eventMembers(object)
			if err == nil {
				item, err = parse(members, line)
			}
			if err != nil {
				yield(nil, fmt.Errorf("line %d: %w", line, err))
				return
			}
			if !yield(item, nil) {
				return
			}
		}
	}
}

// input ends every line with LF, counts the lines that it has given, and gives no
// bytes past limit.
type input struct {
	r            io.Reader
	given, limit int64
	lines        int
	afterCR      bool
}

func (in *input) Read(p []byte) (int, error) {
	if in.given >= in.limit {
		return 0, errTooLong
	}
	n, err := in.r.Read(p[:min(int64(len(p)), in.limit-in.given)])
	n = in.endLinesWithLF(p[:n])
	in.given += int64(n)
	in.lines += countLines(p[:n])
	return n, err
}

// endLinesWithLF rewrites CR and CRLF in place, and gives the new length. No value
// changes, as JSON allows neither byte within a string.
func (in *input) endLinesWithLF(p []byte) (n int) {
	if !in.afterCR && bytes.IndexByte(p, '\r') < 0 {
		return len(p)
	}
	for _, c := range p {
		endsCRLF := in.afterCR && c == '\n'
		if in.afterCR = c == '\r'; in.afterCR {
			c = '\n'
		}
		if !endsCRLF {
			p[n] = c
			n++
		}
	}
	return n
}

// scanner splits the input into JSON values, and looks inside top-level arrays.
type scanner struct {
	in      *input
	json    *json.Decoder
	inArray bool
}

func (s *scanner) next() (json.RawMessage, error) {
	s.in.limit = s.json.InputOffset() + maxEventText
	for {
		more := s.json.More() // Skips space, and so shows the next byte.
		if entering := more && !s.inArray && s.peek() == '['; entering || !more && s.inArray {
			if _, err := s.json.Token(); err != nil {
				return nil, s.explain(err)
			}
			s.inArray = entering
			continue
		}
		var value json.RawMessage
		if err := s.json.Decode(&value); err != nil {
			return nil, s.explain(err)
		}
		return value, nil
	}
}

func (s *scanner) peek() byte {
	var next [1]byte
	_, _ = s.json.Buffered().Read(next[:]) // Reads from memory.
	return next[0]
}

func (s *scanner) unread() []byte {
	rest, _ := io.ReadAll(s.json.Buffered()) // Reads from memory.
	return rest
}

// line is the line that the decoder has reached.
func (s *scanner) line() int {
	var ahead lineCounter
	_, _ = io.Copy(&ahead, s.json.Buffered()) // Reads from memory.
	return 1 + s.in.lines - int(ahead)
}

type lineCounter int

func (c *lineCounter) Write(p []byte) (int, error) {
	*c += lineCounter(countLines(p))
	return len(p), nil
}

// explain places a decoder's error. The decoder stands before the bad value.
func (s *scanner) explain(err error) error {
	atEnd := errors.Is(err, io.EOF)
	if atEnd && !s.inArray {
		return io.EOF
	}
	value := bytes.TrimLeft(s.unread(), " \t\r\n")
	start := 1 + s.in.lines - countLines(value)
	var syntax *json.SyntaxError
	switch {
	case atEnd:
		return fmt.Errorf("line %d: the input ends inside the array; close it with ]", start)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("line %d: the input ends inside this event; a } or a quote is missing", start)
	case !errors.As(err, &syntax):
		return fmt.Errorf("line %d: %w", start, err)
	case !s.inArray && bytes.HasPrefix(value, []byte(",")):
		return fmt.Errorf("line %d: a comma between events; remove it, or put [ and ] around all events", start)
	}
	// The decoder's offsets count from no fixed place, so scan the value anew.
	if s.inArray && bytes.HasPrefix(value, []byte(",")) {
		value = bytes.TrimLeft(value[1:], " \t\r\n")
		start = 1 + s.in.lines - countLines(value)
	}
	var within *json.SyntaxError
	at, where := 0, ""
	if errors.As(json.Unmarshal(value, new(json.RawMessage)), &within) && within.Error() == syntax.Error() {
		at = int(max(within.Offset-1, 0))
		if later := countLines(value[:at]); later > 0 {
			where = fmt.Sprintf(", on line %d", start+later)
		}
	}
	if fix := likelyFix(value[:at], value[at:], syntax, s.inArray); fix != "" {
		where += "; " + fix
	}
	return fmt.Errorf("line %d: not valid JSON: %w%s", start, err, where)
}

// likelyFix takes the text before and from the byte that the parser refused. It
// is empty if it has no guess.
func likelyFix(before, rest []byte, syntax *json.SyntaxError, inArray bool) string {
	next := string(rest[:min(len(rest), len("\ufeff"))])
	starts := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(next, prefix) })
	}
	before = bytes.TrimRight(before, " \t\r\n")
	switch stray := text.StrayFix(next); {
	case stray != "":
		return stray
	case strings.Contains(syntax.Error(), "in string literal"):
		return `close the quotes, or write a line break as \n and a tab as \t`
	case strings.Contains(syntax.Error(), "escape"):
		return `write a backslash as \\`
	case starts("/", "#"):
		return "JSON has no comments; remove it"
	case starts("}", "]") && (bytes.HasSuffix(before, []byte(",")) || inArray && len(before) == 0):
		return "remove the comma after the last entry"
	case starts("'"), strings.Contains(syntax.Error(), "beginning of object key"):
		return `put keys and text in "double quotes"`
	case starts("NaN", "Inf"):
		return "JSON has no NaN or Infinity; write null, or put it in quotes"
	case starts("Tru", "Fal", "Non"):
		return "write true, false and null in lower case"
	case starts("{") && inArray && len(before) == 0:
		return "put a comma between the events of an array"
	}
	return ""
}

func countLines(b []byte) int { return bytes.Count(b, []byte("\n")) }
