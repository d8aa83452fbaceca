package compile

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/provider"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

const (
	defaultContextWindow = 8192
	minContextWindow     = 256
	maxModelName         = 253
	maxOtherModels       = 16
)

// ViewRequest is a view as a pod asks for it, before the policy and the model
// table complete it. The zero value is the view "default".
type ViewRequest struct {
	Model         string
	ContextWindow int
	Format        provider.Format
}

// RequestFromAnnotations returns the view that a pod's annotations ask for.
func RequestFromAnnotations(annotations map[string]string) (ViewRequest, error) {
	value := func(key string) string { return strings.TrimSpace(annotations[key]) }
	r := ViewRequest{Model: value(v1alpha1.ModelAnnotation), Format: provider.Format(value(v1alpha1.FormatAnnotation))}
	if text := value(v1alpha1.ContextWindowAnnotation); text != "" {
		var err error
		if r.ContextWindow, err = strconv.Atoi(text); err != nil || r.ContextWindow == 0 {
			return ViewRequest{}, badContextWindow(v1alpha1.ContextWindowAnnotation, text)
		}
	}
	if err := r.Check(v1alpha1.ModelAnnotation, v1alpha1.ContextWindowAnnotation, v1alpha1.FormatAnnotation); err != nil {
		return ViewRequest{}, err
	}
	return r, nil
}

// OtherRequests returns a view for each of the comma-separated models, without repeats. Their windows and formats
// come from the policy or the table. Its errors call the list by the name under which the user set it.
func OtherRequests(field, models string) (requests []ViewRequest, err error) {
	for name := range strings.SplitSeq(models, ",") {
		r := ViewRequest{Model: strings.TrimSpace(name)}
		if r.Model == "" || slices.Contains(requests, r) {
			continue
		}
		if err := r.Check(field, "", ""); err != nil {
			return nil, err
		}
		if err := snapshot.CheckModelFolder(r.Model); err != nil {
			return nil, fmt.Errorf("%s has the model %.40q, but %w: give it another name in the policy's models", field, r.Model, err)
		}
		if requests = append(requests, r); len(requests) > maxOtherModels {
			return nil, fmt.Errorf("%s names more than %d models", field, maxOtherModels)
		}
	}
	return requests, nil
}

// Check refuses a request that no view can meet. Its errors call the three
// fields by the names under which the user set them.
func (r ViewRequest) Check(model, contextWindow, format string) error {
	switch {
	case len(r.Model) > maxModelName || strings.ContainsFunc(r.Model, unicode.IsControl):
		return fmt.Errorf("%s is %.40q: write a model's name, on one line of at most %d characters", model, r.Model, maxModelName)
	case r.ContextWindow != 0 && (r.ContextWindow < minContextWindow || r.ContextWindow > math.MaxInt32):
		return badContextWindow(contextWindow, strconv.Itoa(r.ContextWindow))
	case r.Format != "" && !slices.Contains(provider.Formats(), r.Format):
		return fmt.Errorf("%s is %.40q: write one of %v", format, r.Format, provider.Formats())
	}
	return nil
}

func badContextWindow(field, text string) error {
	return fmt.Errorf("%s is %.40q: write a whole number of tokens from %d to %d, such as 8192", field, text, minContextWindow, math.MaxInt32)
}

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

// Name is the view's name, a DNS label. Running pods mount views by name, so
// the name of a request must never change.
func (r ViewRequest) Name() string {
	if r == (ViewRequest{}) {
		return "default"
	}
	window := ""
	if r.ContextWindow != 0 {
		window = strconv.Itoa(r.ContextWindow)
	}
	readable := notInLabel.ReplaceAllString(strings.ToLower(r.Model+" "+window+" "+string(r.Format)), "-")
	readable = strings.Trim(readable[:min(len(readable), 50)], "-")
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%s\x00%s", window, r.Format, r.Model))
	return fmt.Sprintf("%s-%x", cmp.Or(readable, "model"), sum[:6])
}

// PolicyRequests returns the views that a policy has whether or not a pod
// asks for them: the default one, and one for each of its models.
func PolicyRequests(p *v1alpha1.ToolTierPolicy) []ViewRequest {
	requests := []ViewRequest{{}}
	for _, model := range p.Spec.Models {
		requests = append(requests, ViewRequest{Model: model.Name})
	}
	return requests
}

// Target is what a view is fitted to.
type Target struct {
	Model         provider.Model
	ContextWindow int
	Format        provider.Format
}

// Resolve completes a request from the policy's models, then from the built-in
// table, then from the policy's defaults. It warns when it has to guess a window.
func Resolve(p *v1alpha1.ToolTierPolicy, r ViewRequest) (Target, []string) {
	model := provider.Lookup(r.Model)
	listed := listedModel(p, model)
	target := Target{
		Model:         model,
		ContextWindow: cmp.Or(r.ContextWindow, int(listed.ContextWindow)),
		Format:        cmp.Or(r.Format, provider.Format(listed.Format), model.Format, provider.OpenAI),
	}
	if target.ContextWindow == 0 && !model.OpenWeight {
		target.ContextWindow = model.ContextWindow
	}
	if target.ContextWindow != 0 {
		return target, nil
	}
	target.ContextWindow = cmp.Or(int(p.Spec.DefaultContextWindow), defaultContextWindow)
	if r.Model == "" {
		return target, nil
	}
	why := "is not in the table of models"
	if model.OpenWeight {
		why = "has open weights, and servers often run it far below its trained window"
	}
	return target, []string{fmt.Sprintf(
		"model %q %s, so it gets the default of %d tokens: state its window in the policy's models, or in the pod's %s annotation",
		r.Model, why, target.ContextWindow, v1alpha1.ContextWindowAnnotation)}
}

// listedModel returns a model's entry in the policy, by the closest spelling of its name.
func listedModel(p *v1alpha1.ToolTierPolicy, model provider.Model) v1alpha1.Model {
	for _, matches := range []func(name string) bool{
		func(name string) bool { return name == model.Name },
		func(name string) bool { return strings.EqualFold(name, model.Name) },
		func(name string) bool { return model.ServedAs(provider.Lookup(name)) },
	} {
		if i := slices.IndexFunc(p.Spec.Models, func(m v1alpha1.Model) bool { return matches(m.Name) }); i >= 0 {
			return p.Spec.Models[i]
		}
	}
	return v1alpha1.Model{}
}

// GatewayEnabled reports whether a policy's pods get the gateway.
func GatewayEnabled(p *v1alpha1.ToolTierPolicy) bool {
	return p.Spec.Gateway == nil || p.Spec.Gateway.Enabled == nil || *p.Spec.Gateway.Enabled
}
