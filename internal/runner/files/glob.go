package files

import (
	"errors"
	"path"
	"regexp"
	"strings"
)

const maxGlob = 1024

// glob matches paths as .gitignore does: a pattern with no slash goes by a
// file's name at any depth. As a regular expression, it takes linear time.
type glob struct {
	expression *regexp.Regexp
	byName     bool
	// suffix ends every match, which spares the expression most paths.
	suffix string
}

// parseGlob reads *, **, ?, [a-z] and \, and with braces also {a,b}.
func parseGlob(pattern string, braces bool) (*glob, error) {
	if len(pattern) > maxGlob {
		return nil, errors.New("it is too long")
	}
	g := &glob{byName: !strings.Contains(pattern, "/")}
	pattern = strings.TrimPrefix(strings.TrimPrefix(pattern, "./"), "/")
	g.suffix = pattern[strings.LastIndexAny(pattern, `*?]}\/`)+1:]
	var expression strings.Builder
	for i, open := 0, 0; i < len(pattern); {
		rest := pattern[i:]
		piece, size := regexp.QuoteMeta(rest[:1]), 1
		wholeName := i == 0 || strings.IndexByte("/{,", pattern[i-1]) >= 0
		switch {
		case wholeName && strings.HasPrefix(rest, "**/"):
			piece, size = "(?:.*/)?", 3
		case wholeName && rest == "**":
			piece, size = ".*", 2
		case rest[0] == '*':
			piece = "[^/]*"
		case rest[0] == '?':
			piece = "[^/]"
		case rest[0] == '\\' && len(rest) > 1:
			piece, size = regexp.QuoteMeta(rest[1:2]), 2
		case rest[0] == '[' && len(rest) > 2 && strings.Contains(rest[2:], "]"):
			piece, size = characterClass(rest)
		case braces && rest[0] == '{':
			piece, open = "(?:", open+1
		case open > 0 && rest[0] == ',':
			piece = "|"
		case open > 0 && rest[0] == '}':
			piece, open = ")", open-1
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

func characterClass(pattern string) (expression string, size int) {
	end := 2 + strings.IndexByte(pattern[2:], ']')
	members := strings.NewReplacer("[", `\[`, "]", `\]`).Replace(pattern[1:end])
	if members[0] == '!' || members[0] == '^' {
		return "[^" + members[1:] + "/]", end + 1
	}
	return "[" + members + "]", end + 1
}

func (g *glob) matches(relative string) bool {
	if !strings.HasSuffix(relative, g.suffix) {
		return false
	}
	if g.byName {
		relative = path.Base(relative)
	}
	return g.expression.MatchString(relative)
}
