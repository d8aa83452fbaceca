// Package schema reads, checks, repairs and compiles the JSON Schemas of tools.
// It works on a tree that keeps key order, which models follow, and the
// digits of numbers, which a float64 would round.
package schema

import (
	"math"
	"slices"
	"strconv"
)

// Kind is the JSON type of a Node.
type Kind uint8

// The kinds of JSON value.
const (
	Null Kind = iota
	Bool
	Number
	String
	Array
	Object
)

var kindNames = []string{Null: "null", Bool: "boolean", Number: "number", String: "string", Array: "array", Object: "object"}

// String returns the kind's name as a "type".
func (k Kind) String() string { return kindNames[k] }

// Node is one JSON value. The methods that only read accept a nil Node, as a
// value that is absent, so lookups can be chained.
type Node struct {
	Kind Kind
	// Text is a string's value, or a number or boolean as it was written.
	Text    string
	Items   []*Node
	Members []Member
}

// Member is one key of an object, with its value.
type Member struct {
	Key   string
	Value *Node
}

// NewString returns a string.
func NewString(s string) *Node { return &Node{Kind: String, Text: s} }

// NewArray returns an array of the items.
func NewArray(items ...*Node) *Node { return &Node{Kind: Array, Items: items} }

// NewObject returns an object of the members.
func NewObject(members ...Member) *Node { return &Node{Kind: Object, Members: members} }

// Is reports whether n is present and of the kind.
func (n *Node) Is(kind Kind) bool { return n != nil && n.Kind == kind }

// IsTrue reports whether n is the boolean true.
func (n *Node) IsTrue() bool { return n.Is(Bool) && n.Text == "true" }

// IsFalse reports whether n is the boolean false.
func (n *Node) IsFalse() bool { return n.Is(Bool) && n.Text == "false" }

// Str returns a string's value, and "" for anything else.
func (n *Node) Str() string {
	if !n.Is(String) {
		return ""
	}
	return n.Text
}

// Float returns a number's value, and NaN, which fails every comparison, for anything else.
func (n *Node) Float() float64 {
	if !n.Is(Number) {
		return math.NaN()
	}
	f, _ := strconv.ParseFloat(n.Text, 64) // Out of range gives an infinity, which compares rightly.
	return f
}

func (n *Node) isInteger() bool {
	f := n.Float()
	return f == math.Trunc(f)
}

// Elements returns an array's items, and nil for anything else.
func (n *Node) Elements() []*Node {
	if n == nil {
		return nil
	}
	return n.Items
}

// Fields returns an object's members, and nil for anything else.
func (n *Node) Fields() []Member {
	if n == nil {
		return nil
	}
	return n.Members
}

// Strings returns the strings in an array, or a lone string as a list of one,
// which are the two forms that "type" takes.
func (n *Node) Strings() []string {
	if n.Is(String) {
		return []string{n.Text}
	}
	var list []string
	for _, item := range n.Elements() {
		if item.Is(String) {
			list = append(list, item.Text)
		}
	}
	return list
}

// StringSet returns Strings as a set.
func (n *Node) StringSet() map[string]bool {
	set := map[string]bool{}
	for _, text := range n.Strings() {
		set[text] = true
	}
	return set
}

// HasType reports whether the schema's "type" is, or lists, the name.
func (n *Node) HasType(name string) bool {
	types := n.Get("type")
	return types.Str() == name || slices.ContainsFunc(types.Elements(), func(t *Node) bool { return t.Str() == name })
}

// AllowsTypeOf reports whether a value passes the "type" of the schema n.
func (n *Node) AllowsTypeOf(v *Node) bool {
	return n.Get("type") == nil || n.HasType(v.Kind.String()) || n.HasType("integer") && v.isInteger()
}

// position returns the index of a key among an object's members, or -1.
func (n *Node) position(key string) int {
	return slices.IndexFunc(n.Fields(), func(m Member) bool { return m.Key == key })
}

func (n *Node) at(i int) *Node {
	if i < 0 {
		return nil
	}
	return n.Members[i].Value
}

func (n *Node) put(i int, key string, value *Node) {
	if i < 0 {
		n.Members = append(n.Members, Member{key, value})
	} else {
		n.Members[i].Value = value
	}
}

// Get returns the value of an object's key, or nil.
func (n *Node) Get(key string) *Node { return n.at(n.position(key)) }

// Set replaces the value of an object's key in place, or appends the key.
func (n *Node) Set(key string, value *Node) { n.put(n.position(key), key, value) }

// Delete removes a key and returns the value that it had, or nil.
func (n *Node) Delete(key string) *Node {
	i := n.position(key)
	if i < 0 {
		return nil
	}
	value := n.Members[i].Value
	n.Members = slices.Delete(n.Members, i, i+1)
	return value
}

// Take removes the members that picks accepts, and returns them. n may be nil.
func (n *Node) Take(picks func(Member) bool) (taken []Member) {
	if n == nil {
		return nil
	}
	n.Members = slices.DeleteFunc(n.Members, func(m Member) bool {
		picked := picks(m)
		if picked {
			taken = append(taken, m)
		}
		return picked
	})
	return taken
}

// Rename changes a key in place, and removes any other key of the new name.
func (n *Node) Rename(from, to string) {
	if from != to && n.position(from) >= 0 {
		n.Delete(to)
		n.Members[n.position(from)].Key = to
	}
}

// Ensure returns the value of a key, after adding an empty one of the kind if there is none.
func (n *Node) Ensure(key string, kind Kind) *Node {
	if !n.Get(key).Is(kind) {
		n.Set(key, &Node{Kind: kind})
	}
	return n.Get(key)
}

// Clone returns a deep copy.
func (n *Node) Clone() *Node {
	clone := &Node{Kind: n.Kind, Text: n.Text, Items: slices.Clone(n.Items), Members: slices.Clone(n.Members)}
	for i, item := range n.Items {
		clone.Items[i] = item.Clone()
	}
	for i, m := range n.Members {
		clone.Members[i].Value = m.Value.Clone()
	}
	return clone
}

// Equal reports whether two values would be written alike.
func (n *Node) Equal(other *Node) bool {
	return n.Kind == other.Kind && n.Text == other.Text && slices.EqualFunc(n.Items, other.Items, (*Node).Equal) &&
		slices.EqualFunc(n.Members, other.Members, func(a, b Member) bool { return a.Key == b.Key && a.Value.Equal(b.Value) })
}
