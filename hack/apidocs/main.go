// Command apidocs writes the reference of the resources, from their CustomResourceDefinitions.
package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"log"
	"maps"
	"math"
	"os"
	"slices"
	"strings"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/toolcrib/toolcrib/config/crd"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: apidocs FILE")
	}
	text, err := reference()
	if err == nil {
		err = os.WriteFile(os.Args[1], []byte(text), 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}

const introduction = "<!-- Generated from api/v1alpha1 by make generate. DO NOT EDIT. -->\n\n" +
	"# API reference\n\n" +
	"The resources of `toolcrib.dev/v1alpha1`: [Tool](#tool), [ToolRunner](#toolrunner) and [ToolTierPolicy](#tooltierpolicy).\n" +
	"All are namespaced. `kubectl explain` has the same text, and also describes the fields that are Kubernetes' own types.\n"

func reference() (string, error) {
	files, err := fs.Glob(crd.Files, "*.yaml")
	if err != nil {
		return "", err
	}
	kinds := map[string]schema{}
	for _, file := range files {
		var definition apiextensions.CustomResourceDefinition
		data, err := crd.Files.ReadFile(file)
		if err == nil {
			err = yaml.Unmarshal(data, &definition)
		}
		if err != nil {
			return "", fmt.Errorf("%s: %w", file, err)
		}
		kinds[definition.Spec.Names.Kind] = *definition.Spec.Versions[0].Schema.OpenAPIV3Schema
	}
	var page strings.Builder
	page.WriteString(introduction)
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		root := kinds[kind]
		fmt.Fprintf(&page, "\n## %s\n\n%s\n", kind, prose(root.Description))
		writeRules(&page, root)
		writeObject(&page, kind+".spec", root.Properties["spec"])
		writeObject(&page, kind+".status", root.Properties["status"])
	}
	return page.String(), nil
}

type schema = apiextensions.JSONSchemaProps

// kubernetesTypes are the fields, by name, whose types Kubernetes documents itself.
var kubernetesTypes = map[string]string{
	"conditions": "Condition", "env": "EnvVar", "envFrom": "EnvFromSource", "imagePullSecrets": "LocalObjectReference",
	"resources": "ResourceRequirements", "rules": "NetworkPolicyEgressRule", "selector": "LabelSelector",
	"tolerations": "Toleration", "topologySpreadConstraints": "TopologySpreadConstraint",
}

// writeObject writes a table of an object's fields, and then a table for each nested object.
func writeObject(page *strings.Builder, path string, object schema) {
	fmt.Fprintf(page, "\n### %s\n\n| Field | Type | Limits | Description |\n|---|---|---|---|\n", path)
	names := slices.Sorted(maps.Keys(object.Properties))
	for _, name := range names {
		field := object.Properties[name]
		bounds := limits(field)
		if slices.Contains(object.Required, name) {
			bounds = append([]string{"required"}, bounds...)
		}
		cells := []string{"`" + name + "`", typeOf(path, name, field), strings.Join(bounds, "; "), prose(field.Description)}
		for _, cell := range cells {
			fmt.Fprintf(page, "| %s ", strings.ReplaceAll(cell, "|", `\|`))
		}
		page.WriteString("|\n")
	}
	writeRules(page, object)
	for _, name := range names {
		if inner := elementOf(object.Properties[name]); len(inner.Properties) > 0 && kubernetesTypes[name] == "" {
			writeObject(page, path+"."+name, inner)
		}
	}
}

func writeRules(page *strings.Builder, object schema) {
	if len(object.XValidations) > 0 {
		page.WriteString("\nThe API server's refusals:\n\n")
	}
	for _, rule := range object.XValidations {
		fmt.Fprintf(page, "- %s\n", prose(rule.Message))
	}
}

func elementOf(field schema) schema {
	if field.Items != nil {
		return *field.Items.Schema
	}
	return field
}

func typeOf(parent, name string, field schema) string {
	switch {
	case field.Items != nil:
		return "list of " + typeOf(parent, name, *field.Items.Schema)
	case field.XIntOrString:
		return "quantity"
	case field.AdditionalProperties != nil:
		return "map of " + field.AdditionalProperties.Schema.Type
	case len(field.Properties) == 0:
		return field.Type
	case kubernetesTypes[name] != "":
		return kubernetesTypes[name]
	}
	return fmt.Sprintf("[object](#%s)", strings.ToLower(strings.ReplaceAll(parent, ".", "")+name))
}

func limits(field schema) []string {
	var all []string
	add := func(applies bool, format string, value any) {
		if applies {
			// JSON encoding follows pointers, and prints large numbers without an exponent.
			text, _ := json.Marshal(value)
			all = append(all, fmt.Sprintf(format, strings.NewReplacer(`"`, "", ",", ", ").Replace(strings.Trim(string(text), "[]"))))
		}
	}
	add(field.Default != nil, "default `%s`", field.Default)
	add(len(field.Enum) > 0, "one of %s", field.Enum)
	// The bounds of int32 itself are left out, since they tell the reader nothing.
	add(field.Minimum != nil && *field.Minimum > math.MinInt32, "at least %s", field.Minimum)
	add(field.Maximum != nil && *field.Maximum < math.MaxInt32, "at most %s", field.Maximum)
	add(field.MaxLength != nil, "up to %s characters", field.MaxLength)
	add(field.MaxItems != nil, "up to %s items", field.MaxItems)
	if field.Pattern != "" && !field.XIntOrString {
		all = append(all, "matches `"+field.Pattern+"`")
	}
	if len(field.Properties) == 0 {
		for _, rule := range field.XValidations {
			all = append(all, prose(rule.Message))
		}
	}
	return all
}

// prose puts a comment on one line, and keeps Markdown from reading it as HTML or as a formula.
func prose(text string) string {
	return strings.NewReplacer("<", "&lt;", "$", `\$`).Replace(strings.Join(strings.Fields(text), " "))
}
