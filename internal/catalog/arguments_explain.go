package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// maxProblems is how many of a call's problems the model is told at once.
const maxProblems = 8

// fixedValueProblem stands for any problem with a fixed value, which the model must not learn.
const fixedValueProblem = "the tool's own configuration does not fit this call, and only its owner can change that"

// explain turns an error of validation into one for the model.
func (b *Binder) explain(err error) error {
	if invalid, refused := errors.AsType[*jsonschema.ValidationError](err); refused {
		e := explainer{Binder: b, errorsLeft: 100 * maxProblems}
		return modelError("The arguments are invalid: %s.", strings.Join(e.problems(invalid), "; "))
	}
	if errors.Is(err, errTooCostly) {
		return modelError("The arguments are too large or too deeply nested to check: make several smaller calls.")
	}
	return modelError("The arguments cannot be checked: %s.", err)
}

// explainer reads a bounded number of the validator's errors.
type explainer struct {
	*Binder
	errorsLeft int
}

// problems returns a few of the ways in which the value is wrong, in a stable order.
func (b *explainer) problems(e *jsonschema.ValidationError) []string {
	b.errorsLeft--
	if len(e.InstanceLocation) > 0 && b.isFixed(e.InstanceLocation[0]) {
		return []string{fixedValueProblem}
	}
	switch k := e.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.AllOf, *kind.Reference:
		var problems []string
		for _, cause := range e.Causes {
			if problems = append(problems, b.problems(cause)...); b.errorsLeft <= 0 {
				break
			}
		}
		return firstProblems(problems)
	case *kind.AnyOf:
		return b.alternatives(e)
	case *kind.OneOf:
		if k.Subschemas == nil {
			return b.alternatives(e)
		}
	case *kind.Required:
		problems := make([]string, min(len(k.Missing), maxProblems))
		for i, name := range k.Missing[:len(problems)] {
			problems[i] = locate(append(slices.Clip(e.InstanceLocation), name)) + " is required"
		}
		return problems
	case *kind.Const, *kind.Enum:
		// For the whole object, the allowed values would reveal the fixed ones.
		if len(e.InstanceLocation) == 0 && len(b.fixed) > 0 {
			return []string{"this combination of arguments is not allowed"}
		}
	}
	return []string{locate(e.InstanceLocation) + " " + requirement(e.ErrorKind)}
}

func (b *explainer) alternatives(e *jsonschema.ValidationError) []string {
	var options []string
	for _, cause := range e.Causes {
		if options = append(options, strings.Join(b.problems(cause), " and ")); b.errorsLeft <= 0 {
			break
		}
	}
	return []string{fmt.Sprintf("%.1000s", strings.Join(firstProblems(options), ", or else "))}
}

func firstProblems(problems []string) []string {
	slices.Sort(problems)
	problems = slices.Compact(problems)
	return problems[:min(len(problems), maxProblems)]
}

// locate writes a place in the arguments as "files[0].path".
func locate(location []string) string {
	if len(location) == 0 {
		return "the set of arguments"
	}
	var place strings.Builder
	for i, step := range location {
		step = fmt.Sprintf("%.200s", step)
		if _, err := strconv.Atoi(step); i == 0 {
			place.WriteString(step)
		} else if err == nil {
			place.WriteString("[" + step + "]")
		} else {
			place.WriteString("." + step)
		}
	}
	return fmt.Sprintf("%.200q", place.String())
}

func requirement(k jsonschema.ErrorKind) string {
	switch k := k.(type) {
	case *kind.Type:
		return fmt.Sprintf("must be of type %s, not %s", strings.Join(k.Want, " or "), k.Got)
	case *kind.Enum:
		return "must be one of " + listValues(k.Want)
	case *kind.Const:
		return "must be " + listValues([]any{k.Want})
	case *kind.Pattern:
		return fmt.Sprintf("must match the pattern %.300s", k.Want)
	case *kind.Minimum:
		return "must be at least " + decimal(k.Want)
	case *kind.Maximum:
		return "must be at most " + decimal(k.Want)
	case *kind.ExclusiveMinimum:
		return "must be more than " + decimal(k.Want)
	case *kind.ExclusiveMaximum:
		return "must be less than " + decimal(k.Want)
	case *kind.MinLength:
		return fmt.Sprintf("must have at least %d characters", k.Want)
	case *kind.MaxLength:
		return fmt.Sprintf("must have at most %d characters, not %d", k.Want, k.Got)
	case *kind.MinItems:
		return fmt.Sprintf("must have at least %d items", k.Want)
	case *kind.MaxItems:
		return fmt.Sprintf("must have at most %d items, not %d", k.Want, k.Got)
	case *kind.AdditionalProperties:
		return fmt.Sprintf("must not have the keys %.300s", listNames(slices.Sorted(slices.Values(k.Properties))))
	case *kind.OneOf:
		return "fits more than one of the alternatives, and must fit exactly one"
	case *kind.FalseSchema, *kind.Not:
		return "is not allowed here"
	default:
		return fmt.Sprintf("breaks a rule of the schema (%.300s)", k.LocalizedString(message.NewPrinter(language.English)))
	}
}

func decimal(number *big.Rat) string {
	digits, _ := number.FloatPrec()
	return number.FloatString(digits)
}

func listValues(values []any) string {
	texts := make([]string, len(values))
	for i, value := range values[:min(len(values), maxListed)] {
		data, _ := json.Marshal(value) // It came from JSON.
		texts[i] = fmt.Sprintf("%.100s", data)
	}
	return listNames(texts)
}
