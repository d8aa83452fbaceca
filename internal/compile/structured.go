package compile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

var longNumber = regexp.MustCompile(`[0-9]{16}`)

// asStored returns a structured field as it is once it has passed through a cluster.
// Besides what the API server does, kubectl apply rounds integers to a float64.
func asStored(raw []byte) ([]byte, error) {
	data, err := schema.Canonical(raw)
	if err != nil || !longNumber.Match(data) {
		return data, err
	}
	var rounded any
	if err := json.Unmarshal(data, &rounded); err != nil {
		return nil, err
	}
	if data, err = json.Marshal(rounded); err != nil {
		return nil, err
	}
	return schema.Canonical(data)
}

// checkExact refuses a number that kubectl apply may have rounded: it would be the wrong ID in every call.
func checkExact(n *schema.Node) (err error) {
	if math.Abs(n.Float()) >= 1<<53 {
		return errors.New("a number is too large for kubectl to keep exactly: write it in quotes")
	}
	for _, member := range n.Fields() {
		err = cmp.Or(err, checkExact(member.Value))
	}
	for _, item := range n.Elements() {
		err = cmp.Or(err, checkExact(item))
	}
	return err
}

// checkBooleanNames refuses what kubectl makes of a parameter named y, n, on or off.
func checkBooleanNames(field string, data []byte) error {
	if !bytes.Contains(data, []byte(`"true":`)) && !bytes.Contains(data, []byte(`"false":`)) {
		return nil
	}
	root, err := schema.Parse(data)
	if err != nil {
		return err
	}
	root.Walk(func(s *schema.Node) {
		if properties := s.Get("properties"); properties.Get("true") != nil || properties.Get("false") != nil {
			err = fmt.Errorf("a property is named true or false, which is how YAML reads y, n, on and off: put its name in quotes, or use %sJSON if that is its name", field)
		}
	})
	return err
}
