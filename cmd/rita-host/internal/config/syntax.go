package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
)

// explainSyntax adds the likely fix to the parser's message. That message
// quotes the file, so it is withheld where a secret may stand.
func explainSyntax(syntax toml.ParseError, line string) string {
	line = strings.Trim(line, " \t")
	near := strings.ToLower(syntax.LastKey + " " + line)
	cause, fix := syntax.Message, likelyFix(line)
	switch {
	case strings.Contains(cause, "already"):
		if header := strings.Trim(line, "[] "); header == "reactor" || header == "store" {
			return fmt.Sprintf("write [[%[1]s]], with two brackets, above every %[1]s", header)
		}
		return strings.TrimSuffix(cause, ".") + "; keep one"
	case strings.Contains(line, "\r"):
		return "a line ends in CR alone; save the file with LF or CRLF line endings"
	case strings.Contains(line, "=") && (strings.HasPrefix(near, "nats") || strings.HasPrefix(near, "admin")),
		slices.ContainsFunc(secretKeys, func(key string) bool { return strings.Contains(near, key) }):
		cause = "not valid TOML (the line is not shown, as it may hold a secret)"
		if fix == "" || fix == fixBackslash {
			fix = "put text in 'single quotes'"
		}
	case fix == "":
		return cause
	}
	return cause + "; " + fix
}

const fixBackslash = "write a path with / or in 'single quotes'"

// likelyFix repeats nothing of the line, and is empty if it has no guess.
func likelyFix(line string) string {
	key, value, isPair := strings.Cut(line, "=")
	value, _, _ = strings.Cut(value, " #")
	value = strings.TrimSpace(value)
	beforeColon, _, hasColon := strings.Cut(key, ":")
	switch stray := text.StrayFix(line); {
	case strings.HasPrefix(line, "//"), strings.HasPrefix(line, ";"):
		return "a comment starts with #"
	case stray != "":
		return stray
	case hasColon && !strings.ContainsAny(beforeColon, `"'[`):
		return "write key = value, with no colon"
	case slices.Contains([]string{"true", "false", "yes", "no", "on", "off"}, strings.ToLower(value)):
		return "write true or false, in lower case"
	case strings.Contains(value, `\`):
		return fixBackslash
	case isPair && value != "" && !strings.ContainsAny(value, `"'`):
		return `text, durations and sizes go in quotes, such as "30s"`
	}
	return ""
}
