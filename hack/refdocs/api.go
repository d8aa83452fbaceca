package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/toolcrib/toolcrib/config/crd"
)

const apiIntroduction = "# API\n\n" +
	"These are the resources that you write. All are namespaced, in `toolcrib.dev/v1alpha1`. `kubectl explain` also describes their status, and the\n" +
	"ToolSessions and ToolApprovals that the operator creates. A number after a type is its greatest length, so `[]string≤32` is a list of up to 32 strings.\n"

type schema = apiextensions.JSONSchemaProps

// kubernetesTypes are the types that Kubernetes documents itself, by a field that only they have.
var kubernetesTypes = map[string]string{
	"valueFrom": "EnvVar", "secretRef": "EnvFromSource", "requests": "ResourceRequirements", "ports": "NetworkPolicyEgressRule",
	"matchLabels": "LabelSelector", "tolerationSeconds": "Toleration", "maxSkew": "TopologySpreadConstraint",
}

// apiWriter describes each field once, however many objects have it.
type apiWriter struct {
	strings.Builder
	// described maps the JSON of a field, or of an object's fields, to the path at which the page first has it.
	described map[string]string
}

func apiPage() (string, error) {
	w := &apiWriter{described: map[string]string{}}
	w.WriteString(apiIntroduction)
	for _, plural := range []string{"tools", "toolrunners", "tooltierpolicies"} {
		var definition apiextensions.CustomResourceDefinition
		data, err := crd.Files.ReadFile("toolcrib.dev_" + plural + ".yaml")
		if err == nil {
			err = yaml.Unmarshal(data, &definition)
		}
		if err != nil {
			return "", fmt.Errorf("%s: %w", plural, err)
		}
		kind, root := definition.Spec.Names.Kind, definition.Spec.Versions[0].Schema.OpenAPIV3Schema
		fmt.Fprintf(w, "\n## %s\n\n%s\n\n", kind, prose(root.Description))
		w.writeFields(kind+".spec", root.Properties["spec"])
	}
	return w.String(), nil
}

func (w *apiWriter) writeFields(parent string, object schema) {
	depth := strings.Count(parent, ".") - 1
	for _, name := range slices.Sorted(maps.Keys(object.Properties)) {
		field, path := object.Properties[name], parent+"."+name
		notes, inner := notesOf(field), elementOf(field)
		if slices.Contains(object.Required, name) {
			notes = append(notes, "required")
		}
		// A comment starts with its field's name, which the item has already.
		text := strings.TrimPrefix(field.Description, name)
		if first := w.firstPath(field, path); first != path && len(text) > len(first) {
			writeItem(&w.Builder, depth, name, notes, "works like `"+first+"`.")
		} else if len(inner.Properties) == 0 || kubernetesType(inner) != "" {
			writeItem(&w.Builder, depth, name, notes, text)
		} else if first := w.firstPath(inner.Properties, path); first != path {
			writeItem(&w.Builder, depth, name, notes, text+" It has the fields of `"+first+"`.")
		} else {
			writeItem(&w.Builder, depth, name, notes, text)
			w.writeFields(path, inner)
		}
	}
}

// firstPath returns where the page first has a part of a schema, which is path if it is new.
func (w *apiWriter) firstPath(part any, path string) string {
	key, _ := json.Marshal(part) // It was decoded from JSON.
	if w.described[string(key)] == "" {
		w.described[string(key)] = path
	}
	return w.described[string(key)]
}

func elementOf(field schema) schema {
	if field.Items != nil {
		return *field.Items.Schema
	}
	return field
}

func kubernetesType(object schema) string {
	for name := range object.Properties {
		if known := kubernetesTypes[name]; known != "" {
			return known
		}
	}
	if len(object.Properties) == 1 && object.Properties["name"].Default != nil {
		return "LocalObjectReference"
	}
	return ""
}

func typeOf(field schema) string {
	switch {
	case field.Items != nil:
		return "[]" + typeOf(*field.Items.Schema)
	case len(field.Enum) > 0:
		values := make([]string, len(field.Enum))
		for i, value := range field.Enum {
			values[i] = strings.Trim(string(value.Raw), `"`)
		}
		return strings.Join(values, "|")
	case slices.ContainsFunc(field.XValidations, func(rule apiextensions.ValidationRule) bool { return strings.Contains(rule.Rule, "duration(") }):
		return "duration"
	case field.XIntOrString:
		return "quantity"
	case field.AdditionalProperties != nil:
		return "map"
	case kubernetesType(field) != "":
		return kubernetesType(field)
	case field.Type == "":
		return "any"
	}
	return field.Type
}

// notesOf returns a field's type with its bounds, and its default.
func notesOf(field schema) []string {
	kind := typeOf(field)
	switch {
	case kind == "object" && len(field.Properties) > 0:
		return nil
	case field.MaxItems != nil:
		kind += fmt.Sprint("≤", *field.MaxItems)
	case field.MaxLength != nil && kind != "duration":
		kind += fmt.Sprint("≤", *field.MaxLength)
	// The bounds of int32 itself tell the reader nothing.
	case field.Minimum != nil && field.Maximum != nil && *field.Maximum < math.MaxInt32:
		kind = fmt.Sprintf("%.0f..%.0f", *field.Minimum, *field.Maximum)
	case field.Minimum != nil && !field.XIntOrString:
		kind += fmt.Sprintf("≥%.0f", *field.Minimum)
	}
	notes := []string{"`" + kind + "`"}
	if field.Default != nil {
		notes = append(notes, "default "+strings.Trim(string(field.Default.Raw), `"`))
	}
	return notes
}
