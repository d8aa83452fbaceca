package catalog

import (
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// A value that the schema refuses is corrected if it can mean only one thing, such
// as "5" for an integer. These are found from the validator's errors, so valid
// arguments are never changed.

// A correction replaces one value of the arguments, or removes it if replacement is nil.
type correction struct {
	value, replacement *schema.Node
	cost               int
}

// Where a schema has alternatives, the one with the cheapest corrections wins.
const (
	costOfConverting = 2 + iota
	costOfRemoving
	costOfWrapping
)

// corrector corrects the mistakes that one validation found.
type corrector struct {
	arguments *schema.Node
	// declared holds the names of the schema's properties, at any depth.
	declared map[string]bool
	// valuesLeft bounds the JSON that is parsed out of strings.
	valuesLeft *int
	parsed     map[*schema.Node]*schema.Node
	indexes    map[*schema.Node]*schema.Index
}

// correct changes the arguments in place, and reports whether it found anything to change.
func (c *corrector) correct(invalid *jsonschema.ValidationError) bool {
	c.parsed, c.indexes = map[*schema.Node]*schema.Node{}, map[*schema.Node]*schema.Index{}
	corrections, _ := c.find(invalid)
	removed := map[*schema.Node]bool{}
	for _, found := range corrections {
		if found.replacement == nil {
			removed[found.value] = true
		} else {
			*found.value = *found.replacement
		}
	}
	for object := range c.indexes {
		object.Take(func(m schema.Member) bool { return removed[m.Value] })
	}
	return len(corrections) > 0
}

// find returns the corrections for an error, and whether they cover all its causes.
func (c *corrector) find(e *jsonschema.ValidationError) (corrections []correction, complete bool) {
	switch e.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.AllOf, *kind.Reference:
		complete = true
		for _, cause := range e.Causes {
			more, covered := c.find(cause)
			corrections, complete = append(corrections, more...), complete && covered
		}
	case *kind.AnyOf, *kind.OneOf:
		corrections = c.chooseAlternative(e.Causes)
		complete = len(corrections) > 0
	default:
		if found := c.correctionOf(e); found.value != nil {
			corrections, complete = []correction{found}, true
		}
	}
	return corrections, complete
}

// chooseAlternative returns nothing if two alternatives are equally near, since the value then has two readings.
func (c *corrector) chooseAlternative(alternatives []*jsonschema.ValidationError) (best []correction) {
	lowest, ambiguous := 0, false
	for _, alternative := range alternatives {
		corrections, complete := c.find(alternative)
		cost := 0
		for _, found := range corrections {
			cost += found.cost
		}
		switch {
		case !complete:
		case best == nil || cost < lowest:
			best, lowest, ambiguous = corrections, cost, false
		case cost == lowest && !sameCorrections(best, corrections):
			ambiguous = true
		}
	}
	if ambiguous {
		return nil
	}
	return best
}

func sameCorrections(a, b []correction) bool {
	costs := make(map[*schema.Node]int, len(a))
	for _, found := range a {
		costs[found.value] = found.cost
	}
	return !slices.ContainsFunc(b, func(found correction) bool { return costs[found.value] != found.cost })
}

func (c *corrector) correctionOf(e *jsonschema.ValidationError) correction {
	value, isProperty := c.lookUp(e.InstanceLocation)
	if value == nil || value == c.arguments {
		return correction{}
	}
	var wanted []string
	switch k := e.ErrorKind.(type) {
	case *kind.Type:
		wanted = k.Want
	case *kind.Enum, *kind.Const:
	default:
		if !value.Is(schema.Null) {
			return correction{}
		}
	}
	if converted := c.convert(value, wanted); converted != nil {
		return correction{value, converted, costOfConverting}
	}
	// Models write these for a parameter that they mean to leave out.
	blank := value.Is(schema.Null) || value.Is(schema.String) && (value.Text == "" || value.Text == "null")
	switch {
	case blank && isProperty:
		return correction{value, nil, costOfRemoving}
	case !blank && slices.Contains(wanted, "array") && isOneItem(value):
		return correction{value, schema.NewArray(value.Clone()), costOfWrapping}
	}
	return correction{}
}

// lookUp returns the value at a location, and whether it is a declared property rather than an item or a map's entry.
func (c *corrector) lookUp(location []string) (value *schema.Node, isProperty bool) {
	value = c.arguments
	for _, step := range location {
		if isProperty = value.Is(schema.Object); isProperty {
			if c.indexes[value] == nil {
				c.indexes[value] = new(value.Index())
			}
			value, isProperty = c.indexes[value].Get(step), c.declared[step]
		} else if i, err := strconv.Atoi(step); err == nil && i < len(value.Elements()) {
			value = value.Items[i]
		} else {
			return nil, false
		}
	}
	return value, isProperty
}

// convert adds or removes a value's quotes, if that gives it one of the types.
func (c *corrector) convert(value *schema.Node, types []string) *schema.Node {
	if value.Is(schema.Number) && slices.Contains(types, "string") {
		return schema.NewString(value.Text)
	}
	if !value.Is(schema.String) {
		return nil
	}
	meant, tried := c.parsed[value]
	if !tried {
		text := strings.TrimSpace(value.Text)
		if text == "True" || text == "False" {
			text = strings.ToLower(text)
		}
		meant, _ = schema.ParseLimited([]byte(text), c.valuesLeft) // Text that is not JSON has no other reading.
		c.parsed[value] = meant
	}
	if meant != nil && (slices.Contains(types, meant.Kind.String()) || meant.Is(schema.Number) && slices.Contains(types, "integer")) {
		return meant
	}
	return nil
}

// isOneItem reports whether a value could not also be a list written some other way, such as "a, b".
func isOneItem(value *schema.Node) bool {
	return value.Is(schema.Number) || value.Is(schema.String) && !strings.ContainsAny(value.Text, ",;[{ \t\r\n")
}
