package verdict

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
)

// Target names a reactor as the commands do.
type Target struct {
	Reactor, Store string
	// Config is the path of the host's file.
	Config string
}

func (t Target) hasDefaultConfig() bool { return t.Config == "" || t.Config == "host.toml" }

// Command returns the shell command "rita-host GROUP VERB REACTOR ARGS --store STORE".
func (t Target) Command(group, verb string, args ...string) string {
	operands, flags := append([]string{t.Reactor}, args...), []string{"--store", t.Store}
	if !t.hasDefaultConfig() {
		flags = append(flags, "--config", t.Config)
	}
	if strings.HasPrefix(t.Reactor, "-") {
		return commandLine(slices.Concat([]string{group, verb}, flags, []string{"--"}, operands)...)
	}
	return commandLine(slices.Concat([]string{group, verb}, operands, flags)...)
}

// Check returns the shell command that checks the host's file and its modules.
func (t Target) Check() string {
	if t.hasDefaultConfig() {
		return commandLine("check")
	}
	return commandLine("check", t.Config)
}

func commandLine(words ...string) string {
	line := []string{"rita-host"}
	for _, word := range words {
		line = append(line, shellQuote(word))
	}
	return strings.Join(line, " ")
}

var plainWord = regexp.MustCompile(`^[\w./:+-]+$`)

// shellQuote returns one word of a POSIX shell. The result is printable, so escaping it for
// display does not change it.
func shellQuote(word string) string {
	switch {
	case plainWord.MatchString(word):
		return word
	case text.Escape(word) == word:
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	var octal strings.Builder
	for _, b := range []byte(word) {
		fmt.Fprintf(&octal, `\%03o`, b)
	}
	return "$'" + octal.String() + "'"
}
