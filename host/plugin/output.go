package plugin

import (
	"bytes"
	"log/slog"
	"slices"
	"strings"
)

// The first words with which the Go runtime reports a crash on stderr.
const (
	goPanic   = "panic: "
	goFatal   = "fatal error: "
	goRuntime = "runtime: "
)

// output turns a guest's stdout or stderr into log lines.
type output struct {
	name  string
	call  *call
	watch *watchdog
	line  []byte // unfinished, and cut just past maxLineSize

	// With holdsCrash, a crash report is held back in crash, to be logged as one
	// stack if the guest does go on to fault.
	holdsCrash bool
	crash      []byte
}

func (o *output) Write(text []byte) (int, error) {
	for chunk := range slices.Chunk(text, hostChunkSize) {
		o.watch.check()
		o.split(chunk)
	}
	return len(text), nil
}

func (o *output) split(text []byte) {
	for len(text) > 0 {
		if len(o.crash) > 0 {
			o.crash = appendUpTo(o.crash, text, maxStackSize+1)
			return
		}
		head, rest, complete := bytes.Cut(text, []byte{'\n'})
		o.line = appendUpTo(o.line, head, maxLineSize+1)
		if complete {
			o.endLine()
		}
		text = rest
	}
}

func (o *output) endLine() {
	if o.holdsCrash && startsCrash(o.line) {
		o.crash = append(append(o.crash, o.line...), '\n')
	} else {
		o.logLine(o.line)
	}
	o.line = o.line[:0]
}

func (o *output) logLine(line []byte) {
	line = bytes.TrimSuffix(line, []byte{'\r'})
	if len(line) > 0 && o.call.admitLine(slog.LevelInfo) {
		o.call.log.write(o.call, slog.LevelInfo, printable(string(line), maxLineSize), slog.String("from", o.name))
	}
}

// takeCrash returns the crash report that was held back, if any.
func (o *output) takeCrash() string {
	crash := strings.TrimSpace(string(o.crash))
	o.crash = nil
	return crash
}

// flush logs all that is still held at the end of a call.
func (o *output) flush() {
	if len(o.crash) > 0 {
		for line := range bytes.SplitSeq(o.crash, []byte{'\n'}) {
			o.logLine(line)
		}
		o.crash = nil
	}
	if len(o.line) > 0 {
		o.logLine(o.line)
		o.line = o.line[:0]
	}
}

func startsCrash(line []byte) bool {
	return bytes.HasPrefix(line, []byte(goPanic)) ||
		bytes.HasPrefix(line, []byte(goFatal)) ||
		bytes.HasPrefix(line, []byte(goRuntime))
}

// crashMessage returns the line of a crash report that says what happened.
func crashMessage(crash string) string {
	for line := range strings.SplitSeq(crash, "\n") {
		if strings.HasPrefix(line, goPanic) || strings.HasPrefix(line, goFatal) {
			return line
		}
	}
	return ""
}

func appendUpTo(held, more []byte, limit int) []byte {
	return append(held, more[:min(len(more), limit-len(held))]...)
}
