package files

import (
	"bytes"
	"context"
	"io"
	"path"
	"slices"
	"strings"
)

const ignoreFile = ".gitignore"

// These bound the rules that hold in one directory, each of which is compiled and kept in memory.
const (
	maxIgnoreBytes = 128 << 10
	maxIgnoreLines = 8192
)

// ignores are the .gitignore rules that apply in a directory. Later rules override earlier ones.
type ignores []ignoreRule

type ignoreRule struct {
	*glob
	// dir holds the rule's file.
	dir              string
	negated, dirOnly bool
	// total is the size of the rule's file and of those above it.
	total int
}

// readIgnores adds the rules of dir. A file that is too large is
// skipped whole, since a part could hide what the rest brings back.
func (b *branch) readIgnores(rules ignores, dir string) ignores {
	opened, _, err := openRegular(b.root, path.Join(dir, ignoreFile))
	if err != nil {
		return rules
	}
	defer opened.Close()
	data, err := io.ReadAll(io.LimitReader(opened, maxIgnoreBytes+1))
	total := len(data)
	if len(rules) > 0 {
		total += rules[len(rules)-1].total
	}
	if err != nil || total > maxIgnoreBytes || len(rules)+bytes.Count(data, []byte("\n")) > maxIgnoreLines {
		_ = b.emit(finding{kind: unreadable})
		return rules
	}
	rules = slices.Clip(rules)
	for line := range strings.Lines(strings.TrimPrefix(string(data), byteOrderMark)) {
		line = trimEnd(line)
		if line == "" || line[0] == '#' {
			continue
		}
		rule := ignoreRule{dir: dir, total: total}
		line, rule.negated = strings.CutPrefix(line, "!")
		line, rule.dirOnly = strings.CutSuffix(line, "/")
		if rule.glob, err = parseGlob(line, false); err == nil {
			rules = append(rules, rule)
		}
	}
	return rules
}

// trimEnd drops a line's end and its last spaces, but for one that is escaped.
func trimEnd(line string) string {
	trimmed := strings.TrimRight(line, " \r\n")
	if strings.HasSuffix(trimmed, `\`) && strings.HasPrefix(line[len(trimmed):], " ") {
		return trimmed + " "
	}
	return trimmed
}

// inherited returns the rules from the directories above the walk's. There are
// none if they ignore it: whoever names it wants to see what it holds.
func (b *branch) inherited() (rules ignores) {
	above := "."
	for part := range strings.SplitSeq(b.path, "/") {
		if part == "." {
			break
		}
		rules = b.readIgnores(rules, above)
		if above = path.Join(above, part); rules.ignore(b.ctx, above, true) {
			return nil
		}
	}
	return rules
}

func (rules ignores) ignore(ctx context.Context, name string, isDir bool) bool {
	for i := len(rules) - 1; i >= 0; i-- {
		rule := &rules[i]
		if ctx.Err() != nil || (isDir || !rule.dirOnly) && rule.matches(below(rule.dir, name)) {
			return !rule.negated
		}
	}
	return false
}

// ignoreAll reports whether the rules ignore all of dir, but for the files that keep an empty directory in git.
func (rules ignores) ignoreAll(dir string) bool {
	const anyName = "\x00"
	for _, rule := range slices.Backward(rules) {
		if rule.negated && !slices.Contains([]string{ignoreFile, ".gitkeep", ".keep"}, rule.suffix) {
			return false
		}
		if !rule.dirOnly && rule.matches(below(rule.dir, path.Join(dir, anyName))) {
			return true
		}
	}
	return false
}

// below returns a path relative to a directory that holds it.
func below(dir, name string) string {
	if dir == "." {
		return name
	}
	return name[len(dir)+1:]
}
