package diff

import "encoding/json"

// InFull is Compare, and also gives every field of a tool that is added, for a person who has to vouch for it.
func InFull(from, to Side) Report {
	report, tools := Compare(from, to), to.tools()
	for i, tool := range report.Tools {
		if tool.Change == Added {
			report.Tools[i].Fields = compare(nil, "", json.RawMessage("{}"), writtenTool(tools[tool.Name].Member))
		}
	}
	return report
}

// Text returns the change of a field that holds text, or nil if there is none.
func Text(path, from, to string) *Field {
	if from == to {
		return nil
	}
	return &Field{Path: path, From: encode(from), To: encode(to)}
}
