package catalog

import (
	"errors"
	"strings"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// Validation cannot be cancelled, so its cost is worked out first, and a value that costs too much is refused.
const (
	// maxValues bounds the parsed tree, in which "1," takes fifty times its size.
	maxValues = 100_000
	// maxSteps bounds the work. A step is one schema applied to one value, or other work of about that size.
	maxSteps = 600_000
	// maxBacktracking bounds the time that patterns of unknown cost take, all together.
	maxBacktracking = time.Second
)

var errTooCostly = errors.New("the value is too large or too deeply nested to check")

// budget is what validation has spent so far.
type budget struct {
	steps        int
	backtracking time.Duration
	// integers says of each number written like 5.0 whether its schemas ask only for an integer.
	integers map[*schema.Node]bool
}

func (b *budget) spend(steps int) error {
	if b.steps += steps; b.steps > maxSteps {
		return errTooCostly
	}
	return nil
}

// charge spends the most that validating n against s could cost. The depth
// counts because each of the library's errors copies the path to its value.
func (b *budget) charge(s *jsonschema.Schema, n *schema.Node, depth int) error {
	if s == nil {
		return nil
	}
	if err := b.spend(1 + depth/8); err != nil {
		return err
	}
	if s.Types != nil {
		b.noteInteger(s, n)
		if !allowsType(s, n.Kind.String()) && (!n.Is(schema.Number) || !allowsType(s, "integer")) {
			return nil // The library looks no further.
		}
	}
	err := b.spend(keywordSteps(s, n))
	switch {
	case err != nil:
	case n.Is(schema.Object):
		err = b.chargeMembers(s, n, depth)
	case n.Is(schema.Array):
		err = b.chargeItems(s, n, depth)
	case n.Is(schema.String) && s.Pattern != nil:
		err = b.chargePattern(s.Pattern, n.Text)
	}
	for _, inPlace := range [...][]*jsonschema.Schema{{s.Ref, s.Not, s.If, s.Then, s.Else}, s.AllOf, s.AnyOf, s.OneOf} {
		if err == nil {
			err = b.chargeEach(n, depth, inPlace...)
		}
	}
	return err
}

func (b *budget) chargeEach(n *schema.Node, depth int, schemas ...*jsonschema.Schema) error {
	for _, s := range schemas {
		if err := b.charge(s, n, depth); err != nil {
			return err
		}
	}
	return nil
}

func (b *budget) chargeMembers(s *jsonschema.Schema, object *schema.Node, depth int) error {
	for _, m := range object.Members {
		own, below := s.Properties[m.Key], depth+1+len(m.Key)/256
		if own == nil {
			own, _ = s.AdditionalProperties.(*jsonschema.Schema)
		}
		if err := b.spend(1 + len(m.Key)/1024 + len(s.PatternProperties) + len(s.DependentRequired[m.Key])/8); err != nil {
			return err
		}
		schemas := []*jsonschema.Schema{own, s.UnevaluatedProperties}
		for pattern, patterned := range s.PatternProperties {
			if err := b.chargePattern(pattern, m.Key); err != nil {
				return err
			}
			schemas = append(schemas, patterned)
		}
		if err := b.chargeEach(m.Value, below, schemas...); err != nil {
			return err
		}
		if err := b.charge(s.PropertyNames, schema.NewString(m.Key), below); err != nil {
			return err
		}
		if err := b.charge(s.DependentSchemas[m.Key], object, depth); err != nil {
			return err
		}
	}
	return nil
}

func (b *budget) chargeItems(s *jsonschema.Schema, array *schema.Node, depth int) error {
	err := b.spend(len(array.Items))
	for i := 0; i < len(array.Items) && err == nil; i++ {
		own := s.Items2020
		if i < len(s.PrefixItems) {
			own = s.PrefixItems[i]
		}
		err = b.chargeEach(array.Items[i], depth+1, own, s.Contains, s.UnevaluatedItems)
	}
	return err
}

// chargePattern has to run a backtracking pattern to learn its cost.
func (b *budget) chargePattern(re jsonschema.Regexp, text string) error {
	pattern := re.(*schema.Pattern)
	if pattern.Size > 0 {
		return b.spend(pattern.Size * len(text) / 512)
	}
	start := time.Now()
	_, err := pattern.Match(text)
	if b.backtracking += time.Since(start); b.backtracking > maxBacktracking {
		return schema.ErrSlowPattern
	}
	return err
}

// keywordSteps is the cost of the keywords that hold no schema.
func keywordSteps(s *jsonschema.Schema, n *schema.Node) int {
	steps := textSteps(n)
	if n.Is(schema.Object) {
		steps += (len(s.Required) + len(s.DependentRequired) + len(s.DependentSchemas)) / 8
	}
	switch {
	case s.Enum == nil:
	case n.Is(schema.String):
		steps += len(s.Enum.Values) / 64
	default:
		steps += max(1, len(s.Enum.Values)) * treeSteps(n)
	}
	if s.Const != nil {
		steps += treeSteps(n) - 1
	}
	if s.UniqueItems && len(n.Items) > 1 {
		// The library compares up to 20 items in pairs, and hashes more. Its hash does not tell nestings apart.
		size, passes := treeSteps(n), 1
		if len(n.Items) <= 20 || size > 1+len(n.Items) {
			passes += len(n.Items) / 16
		}
		steps += size * passes
	}
	return steps
}

// textSteps is the cost of copying a string, or of reading a number exactly.
func textSteps(n *schema.Node) int {
	if n.Is(schema.Number) {
		return len(n.Text) / 32
	}
	return len(n.Text) / 1024
}

// treeSteps is the cost of comparing or hashing a whole value.
func treeSteps(n *schema.Node) int {
	steps := 1 + textSteps(n)
	for _, item := range n.Items {
		steps += treeSteps(item)
	}
	for _, m := range n.Members {
		steps += len(m.Key)/1024 + treeSteps(m.Value)
	}
	return steps
}

func allowsType(s *jsonschema.Schema, name string) bool {
	widened := *s.Types
	widened.Add(name)
	return widened == *s.Types
}

// noteInteger records a 5.0, which is a valid integer and so causes no error to correct it by.
func (b *budget) noteInteger(s *jsonschema.Schema, n *schema.Node) {
	if !n.Is(schema.Number) || !strings.HasSuffix(strings.TrimRight(n.Text, "0"), ".") {
		return
	}
	if b.integers == nil {
		b.integers = map[*schema.Node]bool{}
	}
	if _, seen := b.integers[n]; allowsType(s, "number") || !seen && allowsType(s, "integer") {
		b.integers[n] = !allowsType(s, "number")
	}
}
