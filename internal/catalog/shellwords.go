package catalog

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxSimpleCommand also bounds how deep the parser can recurse.
const maxSimpleCommand = 4096

// ShellWords returns the words of a shell command, without their quotes, if it
// is one simple command that can run nothing else: no pipe, list, redirection,
// assignment, variable or substitution.
func ShellWords(command string) (words []string, simple bool) {
	// The parser takes a carriage return for a space and skips a NUL; shells do neither.
	if len(command) > maxSimpleCommand || strings.ContainsAny(command, "\r\x00") {
		return nil, false
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil || len(file.Stmts) != 1 {
		return nil, false
	}
	statement := file.Stmts[0]
	invocation, ok := statement.Cmd.(*syntax.CallExpr)
	if !ok || statement.Negated || statement.Background || len(statement.Redirs) > 0 || len(invocation.Assigns) > 0 {
		return nil, false
	}
	for _, word := range invocation.Args {
		text, plain := plainText(word.Parts)
		if !plain {
			return nil, false
		}
		words = append(words, text)
	}
	return words, true
}

func plainText(parts []syntax.WordPart) (string, bool) {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(part.Value)
		case *syntax.SglQuoted:
			if part.Dollar {
				return "", false
			}
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			quoted, plain := plainText(part.Parts)
			if !plain || part.Dollar {
				return "", false
			}
			text.WriteString(quoted)
		default:
			return "", false
		}
	}
	return text.String(), true
}
