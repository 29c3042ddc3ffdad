//go:build unix && compat

package compat

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// These match the parts of Cobra's help.
var (
	commandList = regexp.MustCompile(`\n[A-Z].*:\n((?:  [a-z]+ +[A-Z].*\n)+)`)
	flagLine    = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)( \S+)?  .*?( \(default \S+\))?$`)
)

// commandsAndFlags returns every command in the help, and of each flag its name, its
// shorthand, whether it takes a value, and its default.
func commandsAndFlags(t *testing.T, _, v version) set {
	p, names := newProject(t, v), set{}
	var visit func(path ...string)
	visit = func(path ...string) {
		help := p.run(slices.Concat(path, []string{"--help"})...)
		command := strings.Join(slices.Concat([]string{"rita-host"}, path), " ")
		names.add(command)
		for _, match := range flagLine.FindAllStringSubmatch(help, -1) {
			shorthand, flag, value, fallback := match[1], command+" "+match[2], match[3], match[4]
			if value != "" {
				flag += " VALUE"
			}
			names.add(flag)
			names.add(flag + fallback)
			if shorthand != "" {
				names.add(flag + " as " + shorthand)
			}
		}
		for _, list := range commandList.FindAllStringSubmatch(help, -1) {
			for line := range strings.Lines(list[1]) {
				visit(slices.Concat(path, strings.Fields(line)[:1])...)
			}
		}
	}
	visit()
	return names
}
