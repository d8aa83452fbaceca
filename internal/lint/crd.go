package lint

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/yaml"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/config/crd"
)

// kind holds the API server's own validators for one CustomResourceDefinition.
type kind struct {
	structural *schema.Structural
	openAPI    validation.SchemaValidator
	// rules are compiled when the first document of the kind comes.
	rules func() *cel.Validator
}

var loadKinds = sync.OnceValues(func() (map[string]*kind, error) {
	files, err := fs.Glob(crd.Files, "*.yaml")
	if err != nil {
		return nil, err
	}
	kinds := map[string]*kind{}
	for _, file := range files {
		name, k, err := loadKind(file)
		if err != nil {
			return nil, fmt.Errorf("load the built-in %s: %w", file, err)
		}
		kinds[name] = k
	}
	return kinds, nil
})

func loadKind(file string) (string, *kind, error) {
	data, err := crd.Files.ReadFile(file)
	if err != nil {
		return "", nil, err
	}
	var definition apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(data, &definition); err != nil {
		return "", nil, err
	}
	var props apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(definition.Spec.Versions[0].Schema.OpenAPIV3Schema, &props, nil); err != nil {
		return "", nil, err
	}
	k := &kind{}
	if k.structural, err = schema.NewStructural(&props); err != nil {
		return "", nil, err
	}
	k.rules = sync.OnceValue(func() *cel.Validator { return cel.NewValidator(k.structural, true, celconfig.PerCallLimit) })
	k.openAPI, _, err = validation.NewSchemaValidator(&props)
	return definition.Spec.Names.Kind, k, err
}

// checkAdmission takes the API server's steps for a new object. It leaves the
// document without its unknown fields, so that the rest of it can be compiled.
func (r *review) checkAdmission(k *kind, namespace string) {
	var object map[string]any
	if err := utiljson.Unmarshal(r.JSON, &object); err != nil {
		r.refuse("", err.Error())
		return
	}
	if len(r.JSON) > apivalidation.TotalAnnotationSizeLimitB {
		r.add(Warning, r.Fault("", "it is too large for the annotation that kubectl apply keeps: use kubectl apply --server-side"))
	}
	delete(object, "status")
	object["apiVersion"], object["kind"] = v1alpha1.GroupVersion.String(), r.Kind
	meta, found, unknown, err := objectmeta.GetObjectMetaWithOptions(object, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		r.refuse("metadata", "a name, a label and an annotation must be text, so put quotes around a number or a boolean: "+err.Error())
		return
	} else if !found {
		meta = &metav1.ObjectMeta{}
	}
	unknown = append(unknown, pruning.PruneWithOptions(object, k.structural, true, schema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})...)
	for _, path := range unknown {
		r.addUnexplained(path, "unknown field: "+suggestField(k.structural, object, path))
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(object, k.structural)
	defaulting.Default(object, k.structural)
	meta.Namespace = namespace
	if err = objectmeta.SetObjectMeta(object, meta); err == nil && len(unknown) > 0 {
		r.JSON, err = json.Marshal(object)
	}
	if err != nil {
		r.refuse("", err.Error())
		return
	}
	for _, fault := range k.validate(object, meta) {
		path := strings.TrimPrefix(fault.Field, "<nil>")
		r.refuse(path, describe(fault))
	}
}

func (r *review) refuse(path, message string) {
	r.refused = true
	r.addUnexplained(path, message)
}

// maxRejections bounds what is reported of one document, since finding each field's line searches the fields beside it.
const maxRejections = 100

// addUnexplained reports a field, unless the syntax has already given the cause.
func (r *review) addUnexplained(path, message string) {
	explains := func(f Finding) bool {
		return f.Severity == Error && (f.Field == path || path == "metadata" && strings.HasPrefix(f.Field, path))
	}
	if r.rejections++; r.rejections <= maxRejections && !slices.ContainsFunc(r.findings, explains) {
		r.add(Error, r.Fault(path, message))
	}
}

func (k *kind) validate(object map[string]any, meta *metav1.ObjectMeta) field.ErrorList {
	faults := slices.Concat(
		apivalidation.ValidateObjectMeta(meta, true, apivalidation.NameIsDNSSubdomain, field.NewPath("metadata")),
		validation.ValidateCustomResource(nil, object, k.openAPI),
		listtype.ValidateListSetsAndMaps(nil, k.structural, object),
	)
	// The rules assume the right types and sizes, so the API server skips them likewise.
	blocking := []field.ErrorType{field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany, field.ErrorTypeTypeInvalid}
	if slices.ContainsFunc(faults, func(e *field.Error) bool { return slices.Contains(blocking, e.Type) }) {
		return faults
	}
	broken, _ := narrow(k.rules(), object).Validate(context.Background(), nil, k.structural, object, nil, celconfig.RuntimeCELCostBudget)
	return append(faults, broken...)
}

// narrow returns a validator whose schema has only the fields that are in value. The rules give the
// same answers, and sooner, because the library copies all of an object's schema to look up any field.
func narrow(v *cel.Validator, value any) *cel.Validator {
	object, isObject := value.(map[string]any)
	if v == nil || !isObject || v.Schema.Properties == nil {
		return v
	}
	narrowed := *v
	narrowed.Schema, narrowed.Properties = new(*v.Schema), map[string]cel.Validator{}
	narrowed.Schema.Properties = map[string]schema.Structural{}
	for name, inner := range object {
		if below, hasRules := v.Properties[name]; hasRules {
			narrowed.Properties[name] = *narrow(&below, inner)
			narrowed.Schema.Properties[name] = *narrowed.Properties[name].Schema
		} else if field, declared := v.Schema.Properties[name]; declared {
			narrowed.Schema.Properties[name] = field
		}
	}
	return &narrowed
}

// describe rewords a validator's error as what to do.
func describe(e *field.Error) string {
	detail := strings.TrimPrefix(e.Detail, e.Field+" in body ")
	switch {
	case e.Type == field.ErrorTypeRequired && e.Field == "spec.selector":
		return "set a selector: {} selects every Tool"
	case e.Type == field.ErrorTypeRequired:
		return "this field is required: add it"
	case e.Type == field.ErrorTypeNotSupported:
		return fmt.Sprintf("%.60q is not allowed: write one of %s", fmt.Sprint(e.BadValue), strings.TrimPrefix(detail, "supported values: "))
	case e.Type == field.ErrorTypeDuplicate:
		return fmt.Sprintf("%.60v is listed twice: remove one", e.BadValue)
	case e.Type == field.ErrorTypeTypeInvalid && (strings.HasSuffix(e.Field, ".timeout") || strings.HasSuffix(e.Field, ".ttl")):
		return "write a duration with a unit, such as 30s or 10m"
	case strings.HasPrefix(detail, "should match") && strings.Contains(detail, "[KMGTPE]i"):
		return fmt.Sprintf("%.40q is not a quantity: write a number and a unit with no B, such as 64Ki, 16Mi or 2Gi", fmt.Sprint(e.BadValue))
	case e.Type == field.ErrorTypeTypeInvalid:
		wanted, _, _ := strings.Cut(strings.TrimPrefix(detail, "must be of type "), ":")
		if wanted == "string" && slices.Contains([]any{"integer", "number", "boolean"}, e.BadValue) {
			return fmt.Sprintf("this must be text, and YAML reads it as %v: put it in quotes", e.BadValue)
		}
		if wanted == "array" {
			return fmt.Sprintf("this must be a list, not %.60v: write it as [a, b]", e.BadValue)
		}
		return fmt.Sprintf("this must be of type %s, not %.60v", wanted, e.BadValue)
	case detail != e.Detail:
		return fmt.Sprintf("%.80q %s", fmt.Sprint(e.BadValue), detail)
	case strings.HasPrefix(e.Field, "metadata."):
		rule, _, _ := strings.Cut(detail, " (e.g. ")
		return fmt.Sprintf("%.80q: %s", fmt.Sprint(e.BadValue), rule)
	}
	return detail
}
