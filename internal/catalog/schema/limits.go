package schema

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Limits on one schema, several times those of the largest real tools. Within
// them, the work on a schema is in proportion to its size with each $ref expanded.
const (
	maxBytes         = 256 << 10
	maxExpandedBytes = 2 << 20
	maxSchemas       = 10_000
	maxDepth         = 48
	// Each schema's pointer repeats all the keys above it.
	maxPathBytes = 2048
	// maxDigits bounds a number's length and exponent. Validators hold numbers
	// exactly, so 1e999999999 would fill the memory.
	maxDigits = 400
)

// checkSize refuses a schema of size bytes that is too large even to repair or upgrade.
func checkSize(root *Node, size int) error {
	if size > maxBytes && len(root.Marshal()) > maxBytes {
		return fmt.Errorf("the schema is over the limit of %d bytes", maxBytes)
	}
	if err := checkValues(root, 0); err != nil {
		return err
	}
	if targets := root.Targets(); len(targets) > 0 {
		return checkExpansion(root, targets) // Upgrade may copy each target.
	}
	return nil
}

func checkValues(n *Node, pathBytes int) (err error) {
	if err := n.CheckRange(); err != nil {
		return err
	}
	for _, m := range n.Members {
		below := pathBytes + len("/") + len(m.Key)
		if below > maxPathBytes {
			return fmt.Errorf("the path of keys to %.40q is over the limit of %d bytes", m.Key, maxPathBytes)
		}
		err = cmp.Or(err, checkValues(m.Value, below))
	}
	for _, item := range n.Items {
		err = cmp.Or(err, checkValues(item, pathBytes))
	}
	return err
}

// CheckRange refuses a number that is too long, large or small for a validator.
func (n *Node) CheckRange() error {
	if n.Kind != Number {
		return nil
	}
	exponent := 0
	if e := strings.IndexAny(n.Text, "eE"); e >= 0 {
		exponent, _ = strconv.Atoi(n.Text[e+1:]) // Out of range gives the furthest int.
	}
	if len(n.Text) > maxDigits || exponent > maxDigits || exponent < -maxDigits {
		return fmt.Errorf("the number %.40s is out of range", n.Text)
	}
	return nil
}

func checkExpansion(root *Node, targets map[string]*Node) error {
	e := expansion{targets: targets, open: map[*Node]int{}}
	if err := e.measure(root, 1, 0); err != nil {
		return fmt.Errorf("the schema is refused: %w", err)
	}
	return nil
}

// expansion measures a schema as if each $ref were replaced by its target,
// which is the work that validating or inlining it takes. It follows recursion once.
type expansion struct {
	targets        map[string]*Node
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
	if target := e.targets[s.Get("$ref").Str()]; target != nil {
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
