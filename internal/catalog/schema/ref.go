package schema

import (
	"net/url"
	"strconv"
	"strings"
)

// Targets maps each $ref in the schema n to the schema that it points to, or to nil.
func (n *Node) Targets() map[string]*Node {
	r := resolver{root: n, targets: map[string]*Node{}, searched: map[*Node]bool{}, indexes: map[*Node]*Index{}}
	n.Walk(r.follow)
	for i := 0; i < len(r.found); i++ { //nolint:intrange // The list grows as it is read.
		r.search(r.found[i])
	}
	return r.targets
}

// resolver looks up references in a schema that does not change meanwhile.
type resolver struct {
	root    *Node
	targets map[string]*Node
	found   []*Node

	searched map[*Node]bool
	indexes  map[*Node]*Index
	anchors  map[string]*Node
}

func (r *resolver) follow(s *Node) {
	ref := s.Get("$ref").Str()
	if _, known := r.targets[ref]; known || ref == "" {
		return
	}
	r.targets[ref] = nil
	if target := r.resolve(ref); target.Is(Object) || target.Is(Bool) {
		r.targets[ref], r.found = target, append(r.found, target)
	}
}

// search follows the references in a target, which may lie under an unknown keyword, which Walk skips.
func (r *resolver) search(s *Node) {
	if r.searched[s] {
		return
	}
	r.searched[s] = true
	r.follow(s)
	for _, inner := range s.Subschemas() {
		r.search(inner)
	}
}

func (r *resolver) resolve(ref string) *Node {
	fragment, local := strings.CutPrefix(ref, "#")
	if !local {
		return nil
	}
	if decoded, err := url.PathUnescape(fragment); err == nil {
		fragment = decoded
	}
	if fragment != "" && fragment[0] != '/' {
		return r.anchor(fragment)
	}
	at := r.root
	for _, token := range strings.Split(fragment, "/")[1:] {
		if i, err := strconv.Atoi(token); err == nil && i >= 0 && i < len(at.Elements()) {
			at = at.Items[i]
			continue
		}
		if r.indexes[at] == nil {
			r.indexes[at] = new(at.Index())
		}
		at = r.indexes[at].Get(strings.ReplaceAll(strings.ReplaceAll(token, "~1", "/"), "~0", "~"))
	}
	return at
}

func (r *resolver) anchor(name string) *Node {
	if r.anchors == nil {
		r.anchors = map[string]*Node{}
		r.root.Walk(func(s *Node) {
			r.anchors[s.Get("$anchor").Str()] = s
			if id, isAnchor := strings.CutPrefix(s.Get("$id").Str(), "#"); isAnchor {
				r.anchors[id] = s
			}
		})
	}
	return r.anchors[name]
}

// Below returns the JSON pointer that results from taking the step at another pointer.
func (s Step) Below(pointer string) string {
	pointer += "/" + s.Keyword
	if s.named {
		pointer += "/" + url.PathEscape(strings.ReplaceAll(strings.ReplaceAll(s.Name, "~", "~0"), "/", "~1"))
	}
	return pointer
}

// walkPointers is Walk with each schema's pointer, and with boolean schemas too.
func (n *Node) walkPointers(pointer string, visit func(pointer string, s *Node)) {
	visit(pointer, n)
	for step, inner := range n.Subschemas() {
		inner.walkPointers(step.Below(pointer), visit)
	}
}

// Rearrange runs an edit that moves, renames or removes parts of the schema n,
// and keeps each $ref pointing at what it did before. A part that was removed
// but is still referred to moves to $defs.
func (n *Node) Rearrange(edit func()) {
	targets := n.Targets()
	edit()
	if len(targets) == 0 {
		return
	}
	pointers := map[*Node]string{}
	var referrers []*Node
	record := func(pointer string, s *Node) {
		pointers[s] = pointer
		if ref := s.Get("$ref"); ref.Is(String) {
			referrers = append(referrers, s)
		}
	}
	n.walkPointers("#", record)
	updated := map[*Node]string{}
	var defs *Index
	for len(referrers) > 0 { // Moving a target adds the references inside it.
		s := referrers[0]
		referrers = referrers[1:]
		ref := s.Get("$ref").Text
		target := targets[ref]
		if target == nil {
			continue
		}
		if _, present := pointers[target]; !present {
			if defs == nil {
				defs = new(n.Ensure("$defs", Object).Index())
			}
			moved := target.Clone() // The target may be $defs itself.
			pointers[target] = Step{"$defs", defs.Add(RefName(ref), moved), true}.Below("#")
			moved.walkPointers(pointers[target], record)
		}
		updated[s] = pointers[target]
	}
	for s, pointer := range updated {
		s.Set("$ref", NewString(pointer))
	}
}

// RefName returns the last part of a $ref, which is "" for the root.
func RefName(ref string) string { return ref[strings.LastIndexAny(ref, "#/")+1:] }
