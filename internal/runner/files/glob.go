package files

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
	"unicode/utf8"
)

const maxGlob = 1024

// glob matches paths as .gitignore does: a pattern with no slash goes by a
// file's name at any depth. As a regular expression, it takes linear time.
type glob struct {
	expression *regexp.Regexp
	byName     bool
	// Every match ends with suffix, and contains literal. Checking those first rules out most paths cheaply.
	suffix, literal string
}

// parseGlob reads *, **, ?, [a-z] and \. A model's glob also has {a,b}, and its brackets and
// braces also match themselves, since names such as [id] and {{name}} are common.
func parseGlob(pattern string, fromModel bool) (*glob, error) {
	if len(pattern) > maxGlob {
		return nil, errors.New("it is too long")
	}
	// Matching by name is quicker, and **/ before a name changes nothing.
	if name, ok := strings.CutPrefix(pattern, "**/"); ok && !strings.Contains(name, "/") {
		pattern = name
	}
	g := &glob{byName: !strings.Contains(pattern, "/")}
	pattern = strings.TrimPrefix(pattern, "/")
	g.suffix = pattern[strings.LastIndexAny(pattern, `*?]}\/`)+1:]
	// The literal is the first run of plain characters, unless a bracket, a brace or an escape comes before it.
	g.literal = strings.TrimLeft(pattern, "*?/")
	g.literal = g.literal[:strings.IndexAny(g.literal+"*", `*?[{\`)]
	var expression strings.Builder
	for i, open := 0, 0; i < len(pattern); {
		rest := pattern[i:]
		piece, size := regexp.QuoteMeta(rest[:1]), 1
		anyDepth := strings.HasPrefix(rest, "**") && isSeparator(pattern, i-1, open > 0) && isSeparator(pattern, i+2, open > 0)
		switch {
		case anyDepth && strings.HasPrefix(rest, "**/"):
			piece, size = "(?:.*/)?", 3
		case anyDepth:
			piece, size = ".*", 2
		case rest[0] == '*':
			piece = "[^/]*"
		case rest[0] == '?':
			piece = "[^/]"
		case rest[0] == '\\' && len(rest) > 1:
			piece, size = regexp.QuoteMeta(rest[1:2]), 2
		case rest[0] == '[':
			piece, size = characterClass(rest)
			if fromModel && rest[size-1] == ']' {
				piece = orLiteral(piece, rest[:size])
			}
		case fromModel && rest[0] == '{':
			piece, open = `\{?(?:`, open+1
		case open > 0 && rest[0] == ',':
			piece = "|"
		case open > 0 && rest[0] == '}':
			piece, open = `)\}?`, open-1
		}
		expression.WriteString(piece)
		i += size
	}
	var err error
	if g.expression, err = regexp.Compile("(?s)^(?:" + expression.String() + ")$"); err != nil {
		return nil, errors.New("a { or a [ is malformed")
	}
	return g, nil
}

// orLiteral matches a class or its own text. Text such as [user-id] is no valid class.
func orLiteral(class, text string) string {
	if _, err := regexp.Compile(class); err != nil {
		return regexp.QuoteMeta(text)
	}
	return "(?:" + class + "|" + regexp.QuoteMeta(text) + ")"
}

// isSeparator reports whether a place in a pattern is a slash, the edge of an alternative, or outside it.
func isSeparator(pattern string, at int, inBraces bool) bool {
	return at < 0 || at >= len(pattern) || pattern[at] == '/' || inBraces && strings.IndexByte("{,}", pattern[at]) >= 0
}

// characterClass translates the class that pattern starts with. One that is not closed stays so, and does not compile.
func characterClass(pattern string) (expression string, size int) {
	class, closing, first := []byte("["), "]", 1
	if strings.HasPrefix(pattern, "[!") || strings.HasPrefix(pattern, "[^") {
		class, closing, first = []byte("[^"), "/]", 2
	}
	for i := first; i < len(pattern); i += size {
		rest := pattern[i:]
		name, _, closed := strings.Cut(rest, "]")
		switch {
		case rest[0] == ']' && i > first:
			return string(class) + closing, i + 1
		case closed && strings.HasPrefix(name, "[:") && strings.HasSuffix(name[2:], ":"):
			class, size = append(class, name+"]"...), len(name)+1
		case rest[0] == '-' && i > first && name != "-":
			class, size = append(class, '-'), 1
		default:
			unescaped := strings.TrimPrefix(rest, `\`)
			member, width := utf8.DecodeRuneInString(unescaped)
			class, size = fmt.Appendf(class, `\x{%x}`, member), len(rest)-len(unescaped)+width
		}
	}
	return string(class), len(pattern)
}

func (g *glob) matches(relative string) bool {
	if !strings.HasSuffix(relative, g.suffix) || !strings.Contains(relative, g.literal) {
		return false
	}
	if g.byName {
		relative = path.Base(relative)
	}
	return g.expression.MatchString(relative)
}
