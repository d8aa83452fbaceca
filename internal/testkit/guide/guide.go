// Package guide runs the commands of a page of docs/guides, and checks the output that the page shows.
//
// Each sh block is a step. A text block after it shows lines that the step prints, in order.
// Other lines may come between those, white space does not count, and "..." stands for any text.
// Every command must succeed, unless its step has the comment "# exits with 1".
package guide

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
)

// Pages returns the path of every page of the manual in the clone at root.
func Pages(root string) (paths []string) {
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		found, _ := filepath.Glob(filepath.Join(root, pattern)) // The patterns are well formed.
		paths = append(paths, found...)
	}
	return paths
}

// step is a block of commands, and the output that the page shows for it.
type step struct {
	commands, shown string
}

var block = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

func parse(page string) ([]step, error) {
	var steps []step
	for _, found := range block.FindAllStringSubmatch(page, -1) {
		switch language, text := found[1], found[2]; {
		case language == "sh":
			steps = append(steps, step{commands: text})
		case language == "text" && len(steps) > 0 && steps[len(steps)-1].shown == "":
			steps[len(steps)-1].shown = text
		case language != "yaml":
			return nil, fmt.Errorf("this block is neither commands, nor their output, nor YAML:\n%s", found[0])
		}
	}
	return steps, nil
}

// check compares what a step did with what the page says of it.
func (s step) check(output string, failed bool) error {
	if failed != strings.Contains(s.commands, "# exits with 1") {
		return fmt.Errorf("the exit code is not what the page says (failed: %t)", failed)
	}
	printed := strings.Split(output, "\n")
	for line := range strings.Lines(s.shown) {
		pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(squeeze(line)), `\.\.\.`, ".*") + "$")
		for len(printed) > 0 && !pattern.MatchString(squeeze(printed[0])) {
			printed = printed[1:]
		}
		if len(printed) == 0 {
			return fmt.Errorf("the page shows the line %q, which was not printed", squeeze(line))
		}
		printed = printed[1:]
	}
	return nil
}

func squeeze(line string) string { return strings.Join(strings.Fields(line), " ") }
