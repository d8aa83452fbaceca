package selector

import (
	"cmp"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
	"github.com/toolcrib/toolcrib/internal/selector/keyword"
)

// document is what keyword ranking reads of a tool.
func document(tool catalog.Tool) keyword.Document {
	doc := keyword.Document{
		keyword.Name:        {tool.Name},
		keyword.Keywords:    tool.Keywords,
		keyword.Description: {tool.Title, tool.Summary, tool.Description},
		keyword.Examples:    tool.Examples,
	}
	// A name such as git_log already holds its group. Counting that twice would favour the group over the task.
	if !strings.Contains(" "+keyword.Spell(tool.Name)+" ", " "+keyword.Spell(tool.Group)+" ") {
		doc[keyword.Group] = []string{tool.Group}
	}
	root, err := schema.Parse(tool.InputSchema)
	if err != nil {
		return doc // The compiler checked the schema, so only an absent one fails to parse.
	}
	for _, s := range describingSchemas(root) {
		for _, property := range s.Get("properties").Fields() {
			doc[keyword.ParameterNames] = append(doc[keyword.ParameterNames], property.Key)
		}
		doc[keyword.ParameterText] = append(doc[keyword.ParameterText], s.Get("description").Str())
		doc[keyword.ParameterText] = append(doc[keyword.ParameterText], s.Get("enum").Strings()...)
	}
	return doc
}

// maxDescribingSchemas is several times what a tool that was written for a model has.
const maxDescribingSchemas = 100

// describingSchemas returns the parts of an input schema that say what its tool does. One that holds an
// API's whole data model mentions everything in that API, so only its own parameters count.
func describingSchemas(root *schema.Node) (all []*schema.Node) {
	root.Walk(func(s *schema.Node) { all = append(all, s) })
	if len(all) <= maxDescribingSchemas {
		return all
	}
	own := []*schema.Node{root}
	for _, property := range root.Get("properties").Fields() {
		own = append(own, property.Value)
	}
	return own
}

// passage is the text by which embedding and decision models judge a tool, with the most useful parts first. If
// its form changes, every tool must be embedded again.
func passage(tool catalog.Tool) string {
	parts := []string{cmp.Or(tool.Summary, tool.Title)}
	parts = append(parts, strings.Join(tool.Keywords, ", "), tool.Description)
	parts = append(parts, tool.Examples...)
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	return keyword.Spell(tool.Name) + ": " + strings.Join(parts, "\n")
}
