package schema

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Check reports why data is not a schema that a tool may have: an object
// schema of draft 4 to 2020-12, within the limits, whose every $ref is local.
// Recursion through a property or an item, as in a tree, is allowed.
func Check(data []byte) error {
	_, err := Load(data)
	return err
}

// Load checks a schema, and returns it upgraded to draft 2020-12.
func Load(data []byte) (*Node, error) {
	root, err := Parse(data)
	if err != nil {
		return nil, err
	}
	if err := checkRoot(root); err != nil {
		return nil, err
	}
	if err := checkSize(root, len(data)); err != nil {
		return nil, err
	}
	if err := checkScopes(root); err != nil {
		return nil, err
	}
	root.Upgrade()
	targets := root.Targets()
	if err := checkPatternSizes(root); err != nil {
		return nil, err
	}
	if err := root.checkKeywords(targets); err != nil {
		return nil, err
	}
	if err := checkExpansion(root, targets); err != nil {
		return nil, err
	}
	return root, nil
}

func checkRoot(root *Node) error {
	if root.Get("type").Str() != "object" {
		return errors.New(`the schema needs "type": "object" at its root`)
	}
	if draft := root.Get("$schema"); draft != nil && !knownDraft(draft.Str()) {
		return fmt.Errorf("$schema %.80s is not a known draft: use draft 4, 6, 7, 2019-09 or 2020-12, or leave it out", draft.Marshal())
	}
	return nil
}

// checkScopes refuses a $ref whose meaning would change when Upgrade removes
// the $id that it is relative to.
func checkScopes(root *Node) (err error) {
	root.Walk(func(s *Node) {
		id := s.Get("$id").Str()
		if s == root || id == "" || id[0] == '#' {
			return
		}
		s.Walk(func(inner *Node) {
			if inner.Get("$ref") != nil {
				err = fmt.Errorf("a $ref lies under the nested $id %.80q: remove the $id, and point from the root", id)
			}
		})
	})
	return err
}

// keywordError locates a problem within a schema.
type keywordError struct {
	path, problem string
}

func (e *keywordError) Error() string {
	return fmt.Sprintf("at %.200s: %s", strconv.Quote(strings.TrimPrefix(e.path, "/")), e.problem)
}

// checkKeywords does the work of the metaschema, at a small part of its cost
// and with errors that say what to write.
func (n *Node) checkKeywords(targets map[string]*Node) *keywordError {
	if n.Kind != Object && n.Kind != Bool {
		return &keywordError{problem: fmt.Sprintf(`must be a schema, such as {"type": "string"}, not %.40s`, n.Marshal())}
	}
	if n.Get("required").Is(Bool) {
		return &keywordError{"/required", `takes no true or false: list the parameter's name in the "required" beside "properties"`}
	}
	if n.Get("properties").Get("required").Is(Array) {
		return &keywordError{"/properties/required", `is inside "properties": move it out, to stand beside it`}
	}
	for _, m := range n.Members {
		if problem := cmp.Or(valueProblem(m.Key, m.Value), refProblem(targets, m)); problem != "" {
			return &keywordError{"/" + m.Key, problem}
		}
	}
	for _, m := range n.Get("patternProperties").Fields() {
		if problem := valueProblem("pattern", NewString(m.Key)); problem != "" {
			return &keywordError{"/patternProperties", problem}
		}
	}
	for step, inner := range n.Subschemas() {
		if err := inner.checkKeywords(targets); err != nil {
			err.path = step.Below("") + err.path
			return err
		}
	}
	return nil
}

func refProblem(targets map[string]*Node, m Member) string {
	switch ref := m.Value.Str(); {
	case m.Key == "$dynamicRef", m.Key == "$recursiveRef":
		return "is not supported: use $ref"
	case m.Key != "$ref":
		return ""
	case !strings.HasPrefix(ref, "#"):
		return fmt.Sprintf(`%.80q is outside this schema, and is never fetched: copy it under $defs, and write "#/$defs/NAME"`, ref)
	case targets[ref] == nil:
		return fmt.Sprintf("%.80q points to no schema", ref)
	default:
		return ""
	}
}

// valueProblem says what is wrong with a keyword's value, or returns "".
func valueProblem(keyword string, v *Node) string {
	ok, want := true, ""
	switch formOf(keyword) {
	case schemaList:
		ok, want = len(v.Items) > 0, "a list of one or more schemas"
	case schemaMap:
		ok, want = v.Kind == Object, "an object of schemas"
	case text:
		ok, want = v.Kind == String, "a string"
	case flag:
		ok, want = v.Kind == Bool, "true or false"
	case number:
		ok, want = v.Kind == Number, "a number"
	case positiveNumber:
		ok, want = v.Float() > 0, "a number above 0"
	case count:
		ok, want = v.Float() >= 0 && v.isInteger(), "a whole number, 0 or more"
	case valueList:
		ok, want = v.Kind == Array, "a list"
	case nameList:
		ok, want = isNameList(v), "a list of different strings (in YAML, quote names such as y, n and on)"
	case nameListMap:
		ok = v.Kind == Object && !slices.ContainsFunc(v.Members, func(m Member) bool { return !isNameList(m.Value) })
		want = "an object of lists of different strings"
	case typeNames:
		names := v.Strings()
		ok = len(names) > 0 && (v.Kind == String || isNameList(v)) && !slices.ContainsFunc(names, isUnknownType)
		want = `"string", "number", "integer", "boolean", "array", "object", "null" or a list of them`
	case regularExpression:
		ok, want = v.Kind == String && isPattern(v.Text), "a regular expression"
	}
	if ok {
		return ""
	}
	return fmt.Sprintf("must be %s, not %.60s", want, v.Marshal())
}

func isNameList(v *Node) bool {
	names := v.Strings()
	slices.Sort(names)
	return v.Kind == Array && len(slices.Compact(names)) == len(v.Items)
}

func isUnknownType(name string) bool { return name != "integer" && !slices.Contains(kindNames, name) }
