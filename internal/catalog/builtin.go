package catalog

import "encoding/json"

// Tool returns a built-in's own description and schema, without a name or a
// priority. It is the zero Tool for a name that is not a built-in.
func (b Builtin) Tool() Tool { return builtins[b] }

// Small models get these tools within a few hundred tokens, so the text says
// only what a model cannot guess. The tools' replies teach the rest.
var builtins = map[Builtin]Tool{
	Shell: {
		Description: "Run a shell command in the workspace and return its output. Each call starts a new shell with no input or terminal, and background processes end with it.",
		Summary:     "Run a shell command.",
		InputSchema: objectSchema(`"command"`,
			`"command":{"type":"string"}`),
	},
	Start: {
		Description: "Start a shell command that may run long, such as a server, a build or a prompt. Returns when it ends, prints until, or wait passes. If it is still running, it goes on as a job with an id.",
		Summary:     "Start a server or long command as a job.",
		InputSchema: objectSchema(`"command"`,
			`"command":{"type":"string","description":"Run it in the foreground, with no &."},`+waitParameters+`,`+
				`"tty":{"type":"boolean","description":"Give it a terminal, for prompts."}`),
	},
	Job: {
		Description: "Wait for a job, send it input, or kill it. Returns its new output when it ends, prints until, or wait passes, so use one long wait. With no id, lists the jobs.",
		Summary:     "Wait for, type into or kill a job.",
		InputSchema: objectSchema(``,
			`"id":{"type":"string"},`+
				`"input":{"type":"string","description":"Text to type. End a line with a newline."},`+waitParameters+`,`+
				`"kill":{"type":"boolean"}`),
	},
	Read: {
		Description: "Read a text file or image. Each line starts with its number and a tab.",
		Summary:     "Read a text file.",
		ReadOnly:    true,
		InputSchema: objectSchema(`"path"`,
			`"path":{"type":"string"},`+
				`"offset":{"type":"integer","description":"First line, from 1. Negative counts from the end."},`+
				`"limit":{"type":"integer","description":"Number of lines."}`),
	},
	Write: {
		Description: "Create a file, with its directories, or replace one that you have read.",
		Summary:     "Create or replace a file.",
		InputSchema: objectSchema(`"path","content"`,
			`"path":{"type":"string"},"content":{"type":"string"}`),
	},
	Edit: {
		Description: "Replace exact text in a file.",
		Summary:     "Replace text in a file.",
		InputSchema: objectSchema(`"path","old","new"`,
			`"path":{"type":"string"},`+
				`"old":{"type":"string","description":"Text that occurs once, with its indentation and without line numbers."},`+
				`"new":{"type":"string"},`+
				`"all":{"type":"boolean","description":"Replace every occurrence."}`),
	},
	List: {
		Description: "List a directory, or find files by name.",
		Summary:     "List or find files.",
		ReadOnly:    true,
		InputSchema: objectSchema(``,
			`"path":{"type":"string","description":"Default: the workspace."},`+
				`"glob":{"type":"string","description":"Find files at any depth, such as *.go or src/**/*.{ts,js}."},`+
				`"depth":{"type":"integer","description":"Levels to descend."}`),
	},
	Search: {
		Description: "Search files for a regular expression (RE2). Returns path:line:text. Skips binary and git-ignored files.",
		Summary:     "Search file contents by regex.",
		ReadOnly:    true,
		InputSchema: objectSchema(`"pattern"`,
			`"pattern":{"type":"string"},`+
				`"path":{"type":"string","description":"File or directory. Default: the workspace."},`+
				`"glob":{"type":"string","description":"Only these files, such as *.go."},`+
				`"ignoreCase":{"type":"boolean"},`+
				`"context":{"type":"integer","description":"Lines around each match."},`+
				`"filesOnly":{"type":"boolean","description":"Return only paths."},`+
				`"limit":{"type":"integer","description":"Most matches. Default: 100."}`),
	},
}

const waitParameters = `"wait":{"type":"number","description":"Most seconds to wait. Default: 10."},` +
	`"until":{"type":"string","description":"Regular expression to wait for in the output."}`

func objectSchema(required, properties string) json.RawMessage {
	schema := `{"type":"object","properties":{` + properties + `}`
	if required != "" {
		schema += `,"required":[` + required + `]`
	}
	return json.RawMessage(schema + `}`)
}
