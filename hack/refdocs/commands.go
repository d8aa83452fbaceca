package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const commandsIntroduction = "# Command line\n\n" +
	"`toolcrib` reads the cluster, or with `-f`, the same YAML from files. Each command's `--help` has more detail, and examples.\n" +
	"A link to the program named `kubectl-toolcrib` makes it a kubectl plugin, and `toolcrib completion --help` sets up your shell.\n"

// sharedByAtLeast is how many commands must have a flag for it to be listed once, at the end of the page.
const sharedByAtLeast = 3

func commandsPage(root *cobra.Command) string {
	commands := descendants(root)
	users := map[string][]string{}
	key := func(flag *pflag.Flag) string { return flag.Name + " " + flag.Usage }
	for _, command := range commands {
		for _, flag := range flagsOf(command) {
			users[key(flag)] = append(users[key(flag)], nameOf(command))
		}
	}

	var page strings.Builder
	page.WriteString(commandsIntroduction)
	// A group is the shared flags that the same commands have.
	var groups []string
	shared := map[string][]*pflag.Flag{}
	for _, command := range commands {
		summary, _, _ := strings.Cut(command.Long, "\n\n")
		if summary == "" {
			summary = command.Short + "."
		}
		fmt.Fprintf(&page, "\n## `%s`\n\n%s\n", strings.TrimPrefix(strings.TrimSuffix(command.UseLine(), " [flags]"), root.Name()+" "), prose(summary))
		var own []*pflag.Flag
		for _, flag := range flagsOf(command) {
			if names := users[key(flag)]; len(names) < sharedByAtLeast {
				own = append(own, flag)
			} else if group := strings.Join(names, ", "); names[0] == nameOf(command) {
				if shared[group] = append(shared[group], flag); !slices.Contains(groups, group) {
					groups = append(groups, group)
				}
			}
		}
		writeFlags(&page, own)
	}
	page.WriteString("\n## Shared flags\n")
	for _, group := range groups {
		fmt.Fprintf(&page, "\nFor %s:\n", group)
		writeFlags(&page, shared[group])
	}
	return page.String()
}

func descendants(parent *cobra.Command) (all []*cobra.Command) {
	for _, command := range parent.Commands() {
		if !command.Hidden {
			all = append(append(all, command), descendants(command)...)
		}
	}
	return all
}

func nameOf(command *cobra.Command) string {
	return strings.TrimPrefix(command.CommandPath(), command.Root().Name()+" ")
}

func flagsOf(command *cobra.Command) (flags []*pflag.Flag) {
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			flags = append(flags, flag)
		}
	})
	return flags
}

func writeFlags(page *strings.Builder, flags []*pflag.Flag) {
	if len(flags) > 0 {
		page.WriteString("\n")
	}
	for _, flag := range flags {
		name := "--" + flag.Name
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		var notes []string
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) {
			notes = []string{"default `" + flag.DefValue + "`"}
		}
		_, usage := pflag.UnquoteUsage(flag)
		writeItem(page, 0, name, notes, usage)
	}
}
