// Command crdbounds narrows generated CustomResourceDefinitions to the values that the Go types can decode. A
// single stored resource that cannot be decoded, such as one with the quantity "1e1.5", would stop the operator
// from listing its kind in any namespace. Kubebuilder markers cannot do this, since they cannot be added to
// Kubernetes' own types.
package main

import (
	"log"
	"math"
	"os"

	"sigs.k8s.io/yaml"
)

// quantityPattern allows no sign, and only small whole exponents.
const quantityPattern = `^([0-9]{1,19}(\.[0-9]{0,9})?|\.[0-9]{1,9})([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$`

func main() {
	for _, file := range os.Args[1:] {
		if err := rewrite(file); err != nil {
			log.Fatalf("%s: %v", file, err)
		}
	}
}

func rewrite(file string) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var definition any
	if err := yaml.Unmarshal(data, &definition); err != nil {
		return err
	}
	walk(definition)
	if data, err = yaml.Marshal(definition); err != nil {
		return err
	}
	return os.WriteFile(file, append([]byte("---\n"), data...), 0o644)
}

func walk(node any) {
	switch node := node.(type) {
	case []any:
		for _, element := range node {
			walk(element)
		}
	case map[string]any:
		narrow(node)
		for _, value := range node {
			walk(value)
		}
	}
}

func narrow(schema map[string]any) {
	intOrString := schema["x-kubernetes-int-or-string"] == true
	properties, _ := schema["properties"].(map[string]any)
	switch {
	case properties["matchExpressions"] != nil && schema["x-kubernetes-validations"] != nil:
		boundSelector(properties)
	case intOrString && schema["pattern"] != nil:
		schema["pattern"], schema["minimum"] = quantityPattern, 0
	case intOrString || schema["format"] == "int32":
		for keyword, bound := range map[string]int{"minimum": math.MinInt32, "maximum": math.MaxInt32} {
			if schema[keyword] == nil {
				schema[keyword] = bound
			}
		}
	}
}

// boundSelector keeps a label selector's CEL rules within the API server's limit on their cost.
func boundSelector(properties map[string]any) {
	at := func(path ...string) map[string]any {
		schema := properties
		for _, key := range path {
			schema = schema[key].(map[string]any)
		}
		return schema
	}
	const maxTerms, maxValues, maxKey, maxValue = 32, 256, 317, 63
	at("matchLabels")["maxProperties"] = maxTerms
	at("matchLabels", "additionalProperties")["maxLength"] = maxValue
	at("matchExpressions")["maxItems"] = maxTerms
	at("matchExpressions", "items", "properties", "key")["maxLength"] = maxKey
	at("matchExpressions", "items", "properties", "values")["maxItems"] = maxValues
	at("matchExpressions", "items", "properties", "values", "items")["maxLength"] = maxValue
}
