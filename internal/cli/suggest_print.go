package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"
	"time"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kyaml "sigs.k8s.io/yaml"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/manifest"
	"github.com/toolcrib/toolcrib/internal/usage"
)

func printEvidence(w io.Writer, totals usage.Totals, tiers []usage.Evidence, minSessions int) {
	colours := newPalette(w)
	read := fmt.Sprintf("%s in %s", counted(totals.Calls, "call"), counted(totals.Sessions, "session"))
	if totals.Calls > 0 {
		read += fmt.Sprintf(", from %s to %s", totals.First.Format(time.DateOnly), totals.Last.Format(time.DateOnly))
	}
	printField(w, colours, "Read", read)
	printField(w, colours, "Left out", fmt.Sprintf("%s by the filters, %s of unknown tools, %s",
		counted(totals.Filtered, "call"), thousands(totals.Unknown), counted(totals.Lines-totals.Calls-totals.Filtered, "other line")))
	for _, e := range tiers {
		fmt.Fprintf(w, "\n%s %s", colours.paint(bold, "Tier "+printable(e.Tier)+":"), counted(e.Sessions, "session"))
		switch {
		case !e.Enough:
			fmt.Fprintf(w, ", %s (it takes %s that used a tool)\n", colours.paint(yellow, "left alone"), thousands(minSessions))
			continue
		case e.Changed:
			fmt.Fprintf(w, ", %s to fit a window of %s\n", colours.paint(green, "changed"), thousands(e.Window))
		default:
			fmt.Fprintln(w, ", already as suggested")
		}
		printChoices(w, e)
		fmt.Fprintf(w, "  Hidden tools that these sessions had to find: %s\n", growth(e.HiddenUses, e.SuggestedHiddenUses))
		if e.ListedUses+e.SuggestedListedUses > 0 {
			fmt.Fprintf(w, "  Of those, Listed by name: %s\n", growth(e.ListedUses, e.SuggestedListedUses))
		}
	}
	fmt.Fprintln(w)
}

func printChoices(w io.Writer, e usage.Evidence) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "  TOOL\tSESSIONS\tNAMED UNDER")
	for _, c := range e.Tools {
		listed := cmp.Or(string(c.To), "others")
		if c.From != c.To {
			listed = cmp.Or(string(c.From), "others") + " → " + listed
		}
		if c.Note != "" {
			listed += " (" + c.Note + ")"
		}
		fmt.Fprintf(table, "  %s\t%s (%d%%)\t%s\n", c.Name, thousands(c.Sessions), c.Sessions*100/e.Sessions, listed)
	}
	_ = table.Flush()
}

// portable returns a policy with other tiers, and without what a cluster added to it.
func portable(p *v1alpha1.ToolTierPolicy, tiers []v1alpha1.Tier) *v1alpha1.ToolTierPolicy {
	policy := &v1alpha1.ToolTierPolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: manifest.PolicyKind},
		ObjectMeta: metav1.ObjectMeta{Name: p.Name, Namespace: p.Namespace, Labels: p.Labels, Annotations: maps.Clone(p.Annotations)},
		Spec:       p.Spec,
	}
	delete(policy.Annotations, corev1.LastAppliedConfigAnnotation)
	policy.Spec.Tiers = tiers
	return policy
}

// writtenTier is a tier as people write one.
type writtenTier struct {
	Name             string              `yaml:"name"`
	MinContextWindow int32               `yaml:"minContextWindow"`
	Full             []v1alpha1.ToolName `yaml:"full,flow,omitempty"`
	Compact          []v1alpha1.ToolName `yaml:"compact,flow,omitempty"`
	Others           string              `yaml:"others,omitempty"`
}

// printPolicy keeps the order and the comments of the policy's file, if it has one.
func printPolicy(w io.Writer, policy *v1alpha1.ToolTierPolicy, origin *manifest.Document, evidence []usage.Evidence) error {
	var root *yaml.Node
	if origin != nil && manifest.Editable(origin.Node()) && manifest.Member(origin.Node(), "kind") != nil {
		root = origin.Node()
	} else {
		untiered := *policy
		untiered.Spec.Tiers = nil
		text, err := kyaml.Marshal(&untiered)
		var document yaml.Node
		if err = errors.Join(err, yaml.Unmarshal(text, &document)); err != nil {
			return err
		}
		root = document.Content[0]
	}
	if err := setTiers(manifest.Member(root, "spec"), policy.Spec.Tiers, evidence); err != nil {
		return err
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(root), encoder.Close()); err != nil {
		return err
	}
	_, err := text.WriteTo(w)
	return err
}

// setTiers writes the tiers that spec lacks, and the lists of those that changed.
func setTiers(spec *yaml.Node, tiers []v1alpha1.Tier, evidence []usage.Evidence) error {
	written := make([]writtenTier, len(tiers))
	for i, t := range tiers {
		written[i] = writtenTier(t)
	}
	var fresh yaml.Node
	if err := fresh.Encode(written); err != nil || len(tiers) == 0 {
		return err
	}
	existing := manifest.Member(spec, "tiers")
	if existing == nil || len(existing.Content) != len(tiers) {
		manifest.SetMember(spec, "tiers", &fresh)
		return nil
	}
	for i, t := range tiers {
		if slices.ContainsFunc(evidence, func(e usage.Evidence) bool { return e.Tier == t.Name && e.Changed }) {
			setLists(existing.Content[i], fresh.Content[i])
		}
	}
	return nil
}

func setLists(tier, from *yaml.Node) {
	for _, list := range []string{"full", "compact"} {
		manifest.SetMember(tier, list, manifest.Member(from, list))
	}
	// A new list would otherwise follow "others".
	if at := manifest.KeyIndex(tier, "others"); at >= 0 {
		tier.Content = slices.Concat(tier.Content[:at], tier.Content[at+2:], tier.Content[at:at+2])
	}
}
