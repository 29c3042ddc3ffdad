// Package events implements event files, the JSON form in which the command reads,
// prints and publishes events. A file is JSON Lines, one array, or pretty-printed objects.
// Each object is an event, a CloudEvent, or a message as the nats command prints it.
package events

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strings"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
	"github.com/rita-host/rita-host/internal/rita"
)

// maxEventBytes limits the JSON text of one event.
const maxEventBytes = 16 << 20

const whitespace = " \t\r\n"

var errTooLong = errors.New("the event's text is over the limit of 16 MiB; store large data elsewhere and put a reference in the event")

// Read yields the events of r one at a time, in constant memory. It first passes each
// to check, which may change it. It stops after the first error, which
// names the line. The layout matters only for a [Message].
func Read(r io.Reader, layout rita.Layout, check func(*abi.Event) error) iter.Seq2[*abi.Event, error] {
	parse := func(members []Member) (*abi.Event, error) {
		if !IsMessage(members) {
			return Parse(members, nil)
		}
		message, err := ParseMessage(members, nil)
		if err != nil {
			return nil, err
		}
		return message.Event(layout)
	}
	return Scan(r, func(members []Member, _ int) (*abi.Event, error) {
		event, err := parse(members)
		if err != nil {
			return nil, err
		}
		return event, check(event)
	})
}

// ReadFile returns a file that holds one event or its data, or standard input for "-".
func ReadFile(path string) (content []byte, err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	if content, err = io.ReadAll(io.LimitReader(file, maxEventBytes+1)); len(content) > maxEventBytes {
		return nil, errTooLong
	}
	return content, err
}

// Scan is [Read] for files whose objects have more than an event's keys. parse gets the
// members of each object, and the line that it starts on.
func Scan[T any](r io.Reader, parse func(members []Member, line int) (*T, error)) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		in := &lineReader{r: text.NewReader(r), limit: maxEventBytes}
		s := scanner{in: in, json: json.NewDecoder(in)}
		for {
			object, err := s.next()
			if err == io.EOF { //nolint:errorlint // A wrapped EOF means a truncated event.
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

// lineReader converts line endings to LF and counts the lines. It fails once offset
// reaches limit.
type lineReader struct {
	r             io.Reader
	offset, limit int64
	lines         int
	previous      byte
}

func (in *lineReader) Read(p []byte) (int, error) {
	if in.offset >= in.limit {
		return 0, errTooLong
	}
	n, err := in.r.Read(p[:min(int64(len(p)), in.limit-in.offset)])
	n = in.convertToLF(p[:n])
	in.offset += int64(n)
	in.lines += countLines(p[:n])
	return n, err
}

// convertToLF rewrites CR, CRLF, and the NUL that nats sub --dump puts after each object.
// It works in place, and returns the new length. No value changes, as JSON allows none of
// these bytes within a string.
func (in *lineReader) convertToLF(p []byte) (n int) {
	if len(p) > 0 && in.previous != '\r' && bytes.IndexByte(p, '\r') < 0 && bytes.IndexByte(p, 0) < 0 {
		in.previous = p[len(p)-1]
		return len(p)
	}
	for _, c := range p {
		previous := in.previous
		if in.previous = c; c == '\r' || c == 0 && previous == '}' {
			p[n] = '\n'
			n++
		} else if c != '\n' || previous != '\r' {
			p[n] = c
			n++
		}
	}
	return n
}

// scanner splits the input into JSON values, and looks inside top-level arrays.
type scanner struct {
	in      *lineReader
	json    *json.Decoder
	inArray bool
}

func (s *scanner) next() (json.RawMessage, error) {
	s.in.limit = s.json.InputOffset() + maxEventBytes
	for {
		more := s.json.More() // Skips whitespace, so that peek sees the next token.
		if entering := more && !s.inArray && s.peek() == '['; entering || !more && s.inArray {
			if _, err := s.json.Token(); err != nil {
				return nil, s.describe(err)
			}
			s.inArray = entering
			continue
		}
		var value json.RawMessage
		if err := s.json.Decode(&value); err != nil {
			return nil, s.describe(err)
		}
		return value, nil
	}
}

func (s *scanner) peek() byte {
	var next [1]byte
	_, _ = s.json.Buffered().Read(next[:]) // Reads from memory.
	return next[0]
}

// line returns the line that the decoder has reached.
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

// describe adds the line, and a fix if it knows one, to an error of the decoder. The
// decoder has stopped at the start of the bad value.
func (s *scanner) describe(err error) error {
	atEnd := errors.Is(err, io.EOF)
	if atEnd && !s.inArray {
		return io.EOF
	}
	value, _ := io.ReadAll(s.json.Buffered()) // Reads from memory.
	value = bytes.TrimLeft(value, whitespace)
	if s.inArray {
		value = bytes.TrimLeft(bytes.TrimPrefix(value, []byte(",")), whitespace)
	}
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
	// A decoder's offsets leave out the tokens that it has returned, so a new one finds the bad byte.
	at, detail := 0, ""
	if errors.As(json.NewDecoder(bytes.NewReader(value)).Decode(new(json.RawMessage)), &syntax) {
		at = int(max(syntax.Offset-1, 0))
	}
	if later := countLines(value[:at]); later > 0 {
		detail = fmt.Sprintf(", on line %d", start+later)
	}
	if fix := syntaxFix(value[:at], value[at:], s.inArray); fix != "" {
		detail += "; " + fix
	}
	return fmt.Errorf("line %d: not valid JSON: %w%s", start, syntax, detail)
}

// syntaxFix returns the fix for a common mistake, or "". rest starts at the byte that
// the parser refused, and before is the part of the value that precedes it.
func syntaxFix(before, rest []byte, inArray bool) string {
	next := string(rest[:min(len(rest), len("\ufeff"))])
	starts := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(next, prefix) })
	}
	before = bytes.TrimRight(before, whitespace)
	switch {
	case bytes.HasSuffix(before, []byte(`\`)): // The other fixes do not apply inside a string.
		return `write a backslash as \\`
	case starts("/", "#"):
		return "JSON has no comments; remove it"
	case starts("}", "]") && (bytes.HasSuffix(before, []byte(",")) || inArray && len(before) == 0):
		return "remove the comma after the last entry"
	case starts("'"):
		return `put keys and text in "double quotes"`
	case starts("NaN", "Inf"):
		return "JSON has no NaN or Infinity; write null, or put it in quotes"
	case starts("Tru", "Fal", "Non"):
		return "write true, false and null in lower case"
	case starts("{") && inArray && len(before) == 0:
		return "put a comma between the events of an array"
	}
	return text.StrayTextHint(next)
}

func countLines(b []byte) int { return bytes.Count(b, []byte("\n")) }
