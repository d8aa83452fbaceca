// Package schema reads, checks, mends and compiles the JSON Schemas of tools.
// It works on a tree that keeps key order, which a model notices, and the
// digits of numbers, which a float64 would round.
package schema

import (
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

// NewBool returns a boolean.
func NewBool(b bool) *Node { return &Node{Kind: Bool, Text: strconv.FormatBool(b)} }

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

// HasType reports whether the schema's "type" is, or lists, the name.
func (n *Node) HasType(name string) bool {
	types := n.Get("type")
	return types.Str() == name || slices.ContainsFunc(types.Elements(), func(t *Node) bool { return t.Str() == name })
}

func (n *Node) index(key string) int {
	return slices.IndexFunc(n.Fields(), func(m Member) bool { return m.Key == key })
}

// Get returns the value of an object's key, or nil.
func (n *Node) Get(key string) *Node {
	if i := n.index(key); i >= 0 {
		return n.Members[i].Value
	}
	return nil
}

// Set replaces the value of an object's key where it stands, or appends it.
func (n *Node) Set(key string, value *Node) {
	if i := n.index(key); i >= 0 {
		n.Members[i].Value = value
		return
	}
	n.Members = append(n.Members, Member{key, value})
}

// Delete removes a key and returns the value that it had, or nil.
func (n *Node) Delete(key string) *Node {
	i := n.index(key)
	if i < 0 {
		return nil
	}
	value := n.Members[i].Value
	n.Members = slices.Delete(n.Members, i, i+1)
	return value
}

// Rename changes a key where it stands, in place of any key of the new name.
func (n *Node) Rename(from, to string) {
	if from != to && n.index(from) >= 0 {
		n.Delete(to)
		n.Members[n.index(from)].Key = to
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
