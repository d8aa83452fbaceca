package schema

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

// Resolve returns what a $ref points to inside the schema n, or nil.
func (n *Node) Resolve(ref string) *Node {
	fragment, local := strings.CutPrefix(ref, "#")
	if !local {
		return nil
	}
	if decoded, err := url.PathUnescape(fragment); err == nil {
		fragment = decoded
	}
	if fragment != "" && fragment[0] != '/' {
		return n.anchor(fragment)
	}
	at := n
	for _, token := range strings.Split(fragment, "/")[1:] {
		if i, err := strconv.Atoi(token); err == nil && i >= 0 && i < len(at.Elements()) {
			at = at.Items[i]
		} else {
			at = at.Get(strings.ReplaceAll(strings.ReplaceAll(token, "~1", "/"), "~0", "~"))
		}
	}
	return at
}

func (n *Node) anchor(name string) (found *Node) {
	n.Walk(func(s *Node) {
		if s.Get("$anchor").Str() == name || s.Get("$id").Str() == "#"+name {
			found = s
		}
	})
	return found
}

// Below returns the pointer to where a step leads from another pointer.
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
	targets := n.targets()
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
	for len(referrers) > 0 { // Moving a target adds the references inside it.
		s := referrers[0]
		referrers = referrers[1:]
		ref := s.Get("$ref").Text
		target := targets[ref]
		if target == nil {
			continue
		}
		if _, present := pointers[target]; !present {
			name := n.Ensure("$defs", Object).FreeKey(ref[strings.LastIndexAny(ref, "#/")+1:])
			pointers[target] = Step{"$defs", name, true}.Below("#")
			moved := target.Clone() // The target may be $defs itself.
			n.Get("$defs").Set(name, moved)
			moved.walkPointers(pointers[target], record)
		}
		updated[s] = pointers[target]
	}
	for s, pointer := range updated {
		s.Set("$ref", NewString(pointer))
	}
}

// targets maps each $ref in use to the schema that it points to.
func (n *Node) targets() map[string]*Node {
	targets := map[string]*Node{}
	var collect func(s *Node)
	collect = func(s *Node) {
		ref := s.Get("$ref").Str()
		if _, seen := targets[ref]; seen || ref == "" {
			return
		}
		targets[ref] = nil
		if target := n.Resolve(ref); target.Is(Object) || target.Is(Bool) {
			targets[ref] = target
			target.Walk(collect) // It may lie under an unknown keyword, where no walk has been.
		}
	}
	n.Walk(collect)
	return targets
}

// FreeKey returns the name, with a number after it if the object n has that key already.
func (n *Node) FreeKey(name string) string {
	key := name
	for i := 2; n.Get(key) != nil; i++ {
		key = name + strconv.Itoa(i)
	}
	return key
}

// expansion measures a schema as if each $ref were replaced by its target,
// which is the work that validating or inlining it takes. It follows recursion once.
type expansion struct {
	root           *Node
	schemas, bytes int
	// open holds the schemas being expanded, and how deep in the arguments each applies.
	open map[*Node]int
}

func (e *expansion) measure(s *Node, depth, valueDepth int) error {
	if at, recursive := e.open[s]; recursive {
		if at == valueDepth {
			return errors.New("a $ref leads back to itself without going into a property or an item, so no value could ever be checked")
		}
		return nil
	}
	if e.schemas++; e.schemas > maxSchemas {
		return fmt.Errorf("it holds more than %d schemas once each $ref is expanded", maxSchemas)
	}
	if depth > maxDepth {
		return fmt.Errorf("it is nested more than %d levels deep", maxDepth)
	}
	e.open[s] = valueDepth
	defer delete(e.open, s)
	if target := e.root.Resolve(s.Get("$ref").Str()); target != nil {
		if e.bytes += len(target.Marshal()); e.bytes > maxExpandedBytes {
			return fmt.Errorf("it is over %d bytes once each $ref is expanded", maxExpandedBytes)
		}
		if err := e.measure(target, depth+1, valueDepth); err != nil {
			return err
		}
	}
	for step, inner := range s.Subschemas() {
		innerDepth := valueDepth + 1
		if step.InPlace() {
			innerDepth = valueDepth
		}
		if err := e.measure(inner, depth+1, innerDepth); err != nil {
			return err
		}
	}
	return nil
}
