package compile_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/provider"
	"github.com/toolcrib/toolcrib/internal/provider/tokens"
)

func instructing(name, text string) (runner v1alpha1.ToolRunner) {
	runner.Name, runner.Spec.Import, runner.Status.Import = name, &v1alpha1.Import{}, &v1alpha1.ImportStatus{Instructions: text}
	return runner
}

func served(t failer, name, runner string) v1alpha1.Tool {
	return tool(t, name, fmt.Sprintf("run: {runner: %s, mcp: {tool: %s}}", runner, name))
}

func TestInstructionsBelongToTheRevisionsThatHaveTheirTools(t *testing.T) {
	c, p := compile.New(), policy(t, "")
	tools := []v1alpha1.Tool{served(t, "a", "one"), served(t, "b", "two")}
	plain := revise(t, c, p, tools...)
	if unused := plain.WithInstructions([]v1alpha1.ToolRunner{instructing("other", "Unused.")}); unused.Digest != plain.Digest {
		t.Error("another runner's instructions changed the digest")
	}
	with := plain.WithInstructions([]v1alpha1.ToolRunner{instructing("two", "Second."), instructing("one", "First.")})
	stored, err := compile.DecodeRevision(with.Encode(), nil)
	if err != nil || stored.Digest != with.Digest || with.Digest == plain.Digest {
		t.Fatalf("the digests are %s and %s: %v", plain.Digest, with.Digest, err)
	}
	for want, revision := range map[string]*compile.Revision{"# one\nFirst.\n\n# two\nSecond.": stored, "Second.": stored.Restrict(p, tools[1:])} {
		if got := publishRevision(t, c, p, revision, compile.ViewRequest{}).Views[0].Manifest.Instructions; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestInstructionsStayWithinAQuarterOfTheBudget(t *testing.T) {
	c, p := compile.New(), policy(t, "")
	revision := revise(t, c, p, append(wordyTools(30), served(t, "a", "one"), served(t, "b", "two"))...)
	rapid.Check(t, func(t *rapid.T) {
		sentences := rapid.Map(rapid.IntRange(0, 400), func(n int) string { return strings.Repeat("Never delete a ticket. ", n) + "End." })
		with := revision.WithInstructions([]v1alpha1.ToolRunner{instructing("one", sentences.Draw(t, "one")), instructing("two", sentences.Draw(t, "two"))})
		model := rapid.SampledFrom([]string{"", "gpt-4o", "qwen3:4b"}).Draw(t, "model")
		m := publishRevision(t, c, p, with, compile.ViewRequest{Model: model, ContextWindow: rapid.IntRange(8192, 40_000).Draw(t, "window")}).Views[0].Manifest
		counted, ofTools := tokens.CountText(provider.Lookup(model).Family, m.Instructions), 0
		for _, tool := range m.Tools {
			ofTools += tool.Tokens
		}
		if m.Tokens > m.Budget || m.Tokens < ofTools+m.InstructionTokens || m.InstructionTokens > m.Budget/4 || counted > float64(m.InstructionTokens) {
			t.Fatalf("%d tokens of %d, with %d for instructions that cost %v", m.Tokens, m.Budget, m.InstructionTokens, counted)
		}
		for section := range strings.SplitSeq(m.Instructions, "\n\n") {
			if !strings.HasSuffix(section, "End.") && !strings.HasSuffix(section, "ticket. […]") || !strings.Contains(m.Instructions, "# two") {
				t.Fatalf("got %q", m.Instructions)
			}
		}
	})
}

func TestInstructionsAreDroppedBeforeACriticalToolIsLowered(t *testing.T) {
	c, p, critical := compile.New(), policy(t, ""), served(t, "a", "one")
	critical.Spec.Priority, critical.Spec.Description = "Critical", strings.Repeat("It matters. ", 600)
	with := revise(t, c, p, critical).WithInstructions([]v1alpha1.ToolRunner{instructing("one", strings.Repeat("Take care. ", 100))})
	needed := publish(t, p, compile.ViewRequest{ContextWindow: 100_000}, critical).Views[0].Manifest.Tokens
	view := publishRevision(t, c, p, with, compile.ViewRequest{ContextWindow: 4 * needed}).Views[0]
	if view.Manifest.Instructions != "" || levelOf(view, "a") != catalog.Full {
		t.Errorf("the tool is at %s, with %d tokens of instructions", levelOf(view, "a"), view.Manifest.InstructionTokens)
	}
}
