package catalog

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// Effective returns, as a new object, a call's arguments as the tool will take them, with the schema's defaults
// at every depth. After an error, which says that they cost too much to find, some may be missing.
func (b *Binder) Effective(bound Bound) (*schema.Node, error) {
	arguments := b.WithDefaults(bound.Arguments)
	// Most calls have only plain values and a schema with no alternatives, and so have all their defaults by now.
	isFlat := len(b.input.possible.list) == len(b.input.certain.list) && !slices.ContainsFunc(arguments.Members, func(m schema.Member) bool {
		return m.Value.Is(schema.Null) || m.Value.Is(schema.Array) || m.Value.Is(schema.Object)
	})
	if !b.hasDefaults || isFlat {
		return arguments, nil
	}
	d, root := defaulter{byObject: map[*jsonschema.Schema][]schema.Member{}}, b.validator.compiled
	if b.validator.unicode != nil && !d.fits(root, arguments) {
		// The branches must be chosen by the reading of \w under which the arguments were valid.
		root, d.err = b.validator.unicode()
	}
	arguments = arguments.Clone()
	d.complete(root, arguments, func(name string) bool { return bound.Request != nil && !b.request.sendsEmpty(name, bound) })
	return arguments, d.err
}

// defaulter adds defaults to the objects of one call. Its first error stops it.
type defaulter struct {
	spent budget
	err   error
	// byObject holds the defaults of each object's schema that has been met.
	byObject map[*jsonschema.Schema][]schema.Member
}

func (d *defaulter) spend(steps int) bool {
	d.err = cmp.Or(d.err, d.spent.spend(steps))
	return d.err == nil
}

// complete adds the defaults of s to value. dropsEmpty names the members in which a null or an empty array counts as absent.
func (d *defaulter) complete(s *jsonschema.Schema, value *schema.Node, dropsEmpty func(name string) bool) {
	if !value.Is(schema.Object) && !value.Is(schema.Array) {
		return
	}
	for _, applied := range d.applying(s, value) {
		for i, item := range value.Items {
			own := applied.Items2020
			if i < len(applied.PrefixItems) {
				own = applied.PrefixItems[i]
			}
			d.complete(own, item, dropsEmpty)
		}
		for _, m := range value.Members {
			own := applied.Properties[m.Key]
			if own == nil && len(applied.PatternProperties) == 0 {
				own, _ = applied.AdditionalProperties.(*jsonschema.Schema)
			}
			drops := own != nil && dropsEmpty(m.Key)
			d.complete(own, m.Value, func(string) bool { return drops })
		}
		if value.Is(schema.Object) {
			d.add(d.defaultsOf(applied), value.Index(), dropsEmpty)
		}
	}
}

func (d *defaulter) add(defaults []schema.Member, object schema.Index, dropsEmpty func(name string) bool) {
	for _, m := range defaults {
		given := object.Get(m.Key)
		isEmpty := given.Is(schema.Null) || given.Is(schema.Array) && len(given.Items) == 0
		// A default is paid for by the byte, since a long list can repeat it many times.
		if (given == nil || isEmpty && dropsEmpty(m.Key)) && d.spend(len(m.Key)+len(m.Value.Marshal())) {
			object.Set(m.Key, m.Value.Clone())
		}
	}
}

// defaultsOf returns the defaults of an object's properties, each with the defaults within it.
func (d *defaulter) defaultsOf(object *jsonschema.Schema) []schema.Member {
	defaults, known := d.byObject[object]
	if known {
		return defaults
	}
	d.byObject[object] = nil // This ends a default that would hold itself.
	for _, name := range slices.Sorted(maps.Keys(object.Properties)) {
		if value := shapeOf(object.Properties[name]).defaultValue(&d.spent); d.spend(1) && value != nil {
			d.complete(object.Properties[name], value, func(string) bool { return false })
			defaults = append(defaults, schema.Member{Key: name, Value: value})
		}
	}
	d.byObject[object] = defaults
	return defaults
}

// applying returns s and the schemas that apply to the value through it, the outermost first.
// Where the value fits several alternatives, nobody can tell which one a server takes, so none applies.
func (d *defaulter) applying(s *jsonschema.Schema, value *schema.Node) []*jsonschema.Schema {
	if s == nil || !d.spend(1+len(value.Items)+len(value.Members)) {
		return nil
	}
	inner := append([]*jsonschema.Schema{s.Ref}, s.AllOf...)
	for _, branches := range [][]*jsonschema.Schema{s.AnyOf, s.OneOf} {
		if fitting := slices.DeleteFunc(slices.Clone(branches), func(branch *jsonschema.Schema) bool { return !d.fits(branch, value) }); len(fitting) == 1 {
			inner = append(inner, fitting[0])
		}
	}
	if s.If != nil && d.fits(s.If, value) {
		inner = append(inner, s.Then)
	} else if s.If != nil {
		inner = append(inner, s.Else)
	}
	all := []*jsonschema.Schema{s}
	for _, part := range inner {
		all = append(all, d.applying(part, value)...)
	}
	return all
}

func (d *defaulter) fits(s *jsonschema.Schema, value *schema.Node) bool {
	err := d.spent.validate(s, value)
	if _, refused := errors.AsType[*jsonschema.ValidationError](err); !refused {
		d.err = cmp.Or(d.err, err)
	}
	return err == nil
}

// sendsEmpty reports whether the request carries an argument's nulls and empty arrays, as only JSON can.
func (t *requestTemplate) sendsEmpty(name string, bound Bound) bool {
	value, mediaType := bound.Arguments.Get(name), MediaType(bound.Request.Header.Get("Content-Type"))
	bodyIsJSON := mediaType != FormType && (mediaType != MultipartType || value.Is(schema.Object))
	for field, placeholders := range t.uses {
		for _, p := range placeholders {
			if (p.name == name || p.name == "") && (field == "body" && bodyIsJSON || p.name == name && p.asJSON && !isAbsent(value)) {
				return true
			}
		}
	}
	return false
}
