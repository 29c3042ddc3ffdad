//go:build unix

package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/cli"
)

var (
	invocation = regexp.MustCompile(`(?m)(?:^|[ (])rita-host ([^|)<>#;&\n]*)`)
	shellWord  = regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`)
)

// expectValidCommands checks the commands, flags and argument counts in a script, and
// returns the commands.
func expectValidCommands(t *testing.T, script string) (paths []string) {
	t.Helper()
	for _, call := range invocation.FindAllStringSubmatch(strings.ReplaceAll(script, "\\\n", ""), -1) {
		words := shellWord.FindAllString(call[1], -1)
		for i := range words {
			words[i] = strings.Trim(words[i], `'"`)
		}
		cmd, rest, err := cli.Root().Find(words)
		if err == nil {
			cmd.InitDefaultHelpFlag()
			err = cmd.ParseFlags(rest)
		}
		if err == nil && !cmd.Flags().Changed("help") {
			err = cmd.ValidateArgs(cmd.Flags().Args())
		}
		if err != nil || cmd.HasSubCommands() && cmd.Flags().NArg() > 0 {
			t.Errorf("%s is not a valid command: %v", call[0], err)
			continue
		}
		paths = append(paths, cmd.CommandPath())
	}
	return paths
}

func TestEveryCommandHasAnExampleOfItself(t *testing.T) {
	s := newWorkdir(t, "")
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		s.contains(strings.Join(expectValidCommands(t, cmd.Example), "\n"), cmd.CommandPath())
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(cli.Root())
	s.contains(s.succeed("dlq", "redrive", "--help"), "Examples:\n  rita-host dlq redrive")
}

func TestCompletions(t *testing.T) {
	s := newWorkdir(t, base+autoload+declare("mail")+declare("payments"))
	s.write("plugins/mirror.wasm", s.guest("ack"))
	s.write("other.toml", base+declare("search"))
	for line, want := range map[string]string{
		"dlq redrive m":           "mail\nmirror\n:4\n",
		"history -c other.toml ":  "search\n:4\n",
		"reactor list --store ":   "orders\n:4\n",
		"state get p":             "payments\n:4\n",
		"dlq list p":              "payments\n:4\n",
		"events --reactor p":      "payments\n:4\n",
		"deploy mail ":            "wasm\n:8\n",
		"run ":                    "toml\n:8\n",
		"publish ":                ":0\n",
		"build ":                  ":16\n",
		"version ":                ":4\n",
		"new x --lang ":           "rust\n",
		"run --log-format ":       "text\njson\n:4\n",
		"history -c absent.toml ": ":4\n",
	} {
		if got := s.succeed(append([]string{"__complete"}, strings.Split(line, " ")...)...); !strings.Contains(got, want) {
			t.Errorf("%q completes to %q, want %q", line, got, want)
		}
	}
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		s.contains(s.succeed("completion", shell), "__complete")
	}
	script, refusal := s.exec(1, "", "completion", "bsh")
	s.contains(refusal, `"bsh"`, `"bash"`)
	expectEqual(s, "script", script, "")
	s.contains(s.fail("help", "deplyo"), `unknown command "deplyo"`, "deploy")
}
