package lint

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/manifest"
)

var (
	// podVariable matches $(NAME), which Kubernetes expands in a pod's command. $$( is an escape.
	podVariable = regexp.MustCompile(`(?:^|[^$])(\$\([A-Z_][A-Z0-9_]*\))`)
	// shellVariable matches ${NAME}, and $NAME at the end of a text, where it is unlikely to be awk's or jq's.
	shellVariable = regexp.MustCompile(`\$\{[A-Z_][A-Z0-9_]*\}|\$[A-Z_][A-Z0-9_]{2,}$`)
	// scriptOption matches -c, -ec and the like, after which a shell expands variables itself.
	scriptOption = regexp.MustCompile(`^-[a-z]*c$`)
)

// findVariable returns the first reference to an environment variable in text, or "".
func findVariable(text string, inShell bool) string {
	// $(NF) is awk's last field.
	if match := podVariable.FindStringSubmatch(strings.ReplaceAll(text, "$(NF)", "")); match != nil {
		return match[1]
	}
	if inShell {
		return ""
	}
	return shellVariable.FindString(text)
}

// warnOfVariable reports a text that refers to an environment variable, which nothing will expand.
func (c *compilation) warnOfVariable(kind, name, field, text, fix string, inShell bool) {
	if variable := findVariable(text, inShell); variable != "" {
		c.add(Warning, kind, name, field, fmt.Sprintf("%.80s is passed on as text, and is not replaced by a variable's value: %s", variable, fix))
	}
}

func (c *compilation) warnOfCommandVariables(kind, name, field string, command []string, fix string) {
	for i, element := range command {
		c.warnOfVariable(kind, name, fmt.Sprintf("%s[%d]", field, i), element, fix, slices.ContainsFunc(command[:i], scriptOption.MatchString))
	}
}

func (c *compilation) warnOfToolVariables(tool *v1alpha1.Tool) {
	if run := tool.Spec.Run; run != nil {
		const fix = `use script, and write "$NAME" there`
		c.warnOfCommandVariables(manifest.ToolKind, tool.Name, "run.command", run.Command, fix)
		// The standard input may be a script, for a shell that reads it.
		c.warnOfVariable(manifest.ToolKind, tool.Name, "run.stdin", run.Stdin, fix, true)
		if run.HTTP != nil {
			for _, name := range slices.Sorted(maps.Keys(run.HTTP.Headers)) {
				c.warnOfVariable(manifest.ToolKind, tool.Name, "run.http.headers."+name, run.HTTP.Headers[name], "put a credential in the runner's http.headers", false)
			}
		}
	}
}

func (c *compilation) warnOfRunnerVariables(runner *v1alpha1.ToolRunner) {
	const writeValue = "write the value itself"
	checkHeaders := func(field string, headers []v1alpha1.Header) {
		for i, header := range headers {
			c.warnOfVariable(manifest.RunnerKind, runner.Name, fmt.Sprintf("%s[%d].value", field, i), header.Value, "use secretKeyRef", false)
		}
	}
	if server := runner.Spec.MCPServer; server != nil {
		c.warnOfCommandVariables(manifest.RunnerKind, runner.Name, "mcpServer.command", server.Command, `write [sh, -c, 'exec PROGRAM "$NAME"']`)
		c.warnOfVariable(manifest.RunnerKind, runner.Name, "mcpServer.url", server.URL, writeValue, false)
		checkHeaders("mcpServer.headers", server.Headers)
	}
	if server := runner.Spec.HTTP; server != nil {
		c.warnOfVariable(manifest.RunnerKind, runner.Name, "http.baseURL", server.BaseURL, writeValue, false)
		checkHeaders("http.headers", server.Headers)
		checkHeaders("http.query", server.Query)
	}
}
