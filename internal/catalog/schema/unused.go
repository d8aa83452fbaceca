package schema

func holdsDefinitions(keyword string) bool { return keyword == "$defs" || keyword == "definitions" }

// DropUnusedDefs removes the definitions to which no $ref leads from the schema n.
// Generators often copy all of an API's definitions into each tool.
func (n *Node) DropUnusedDefs() {
	found := false
	n.Walk(func(s *Node) { found = found || s.Get("$defs") != nil || s.Get("definitions") != nil })
	if !found {
		return
	}
	targets, used := n.Targets(), map[*Node]bool{}
	var mark func(s *Node)
	mark = func(s *Node) {
		if s == nil || used[s] {
			return
		}
		used[s] = true
		mark(targets[s.Get("$ref").Str()])
		for step, inner := range s.Subschemas() {
			if !holdsDefinitions(step.Keyword) {
				mark(inner)
			}
		}
	}
	mark(n)
	n.Rearrange(func() {
		for s := range used {
			s.Take(func(m Member) bool {
				if !holdsDefinitions(m.Key) || used[m.Value] {
					return false
				}
				m.Value.Take(func(def Member) bool { return !used[def.Value] })
				return len(m.Value.Members) == 0
			})
		}
	})
}
