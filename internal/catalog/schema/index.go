package schema

import "strconv"

// Index looks up an object's keys in constant time, where Node.Get searches them all.
// While an Index is in use, add keys only through it, and remove none.
type Index struct {
	object *Node
	// positions is nil for an object of a usual size, where searching is quicker.
	positions map[string]int
	// numbers holds the last number that Add put after each name.
	numbers map[string]int
}

// Index returns an index of the object n. For anything else, Get finds nothing.
func (n *Node) Index() Index { return Index{object: n} }

func (x *Index) position(key string) int {
	const searched = 16
	members := x.object.Fields()
	if len(members) <= searched {
		return x.object.position(key)
	}
	if x.positions == nil {
		x.positions = make(map[string]int, len(members))
	}
	for i := len(x.positions); i < len(members); i++ {
		x.positions[members[i].Key] = i
	}
	if i, found := x.positions[key]; found {
		return i
	}
	return -1
}

// Get is like Node.Get.
func (x *Index) Get(key string) *Node { return x.object.at(x.position(key)) }

// Set is like Node.Set.
func (x *Index) Set(key string, value *Node) { x.object.put(x.position(key), key, value) }

// Add appends a value under the name, with a number after it if that is taken, and returns the key.
func (x *Index) Add(name string, value *Node) (key string) {
	if x.numbers == nil {
		x.numbers = map[string]int{}
	}
	for key = name; x.Get(key) != nil; x.numbers[name]++ {
		key = name + strconv.Itoa(x.numbers[name]+2)
	}
	x.Set(key, value)
	return key
}
