package cli

import (
	"slices"

	"github.com/spf13/cobra"
)

// helpGroups are the sections of the list of commands in --help.
var helpGroups = []struct {
	title    string
	commands []string
}{
	{"Write a handler:", []string{"new", "build", "test"}},
	{"Run it:", []string{"run", "check", "publish"}},
	{"Inspect and repair:", []string{"events", "reactor", "dlq", "state"}},
	{"Release a change:", []string{"try", "deploy", "rollback", "history"}},
}

// groupCommands puts the commands into their sections. Cobra lists any other as additional.
func groupCommands(root *cobra.Command) {
	for _, group := range helpGroups {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range root.Commands() {
			if slices.Contains(group.commands, cmd.Name()) {
				cmd.GroupID = group.title
			}
		}
	}
}
