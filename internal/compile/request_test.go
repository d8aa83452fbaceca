package compile_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/provider"
)

func TestRequestFromAnnotations(t *testing.T) {
	got, err := compile.RequestFromAnnotations(map[string]string{
		v1alpha1.ModelAnnotation: " qwen3.5:2b\n", v1alpha1.ContextWindowAnnotation: "4096", v1alpha1.FormatAnnotation: "ollama",
	})
	if want := (compile.ViewRequest{Model: "qwen3.5:2b", ContextWindow: 4096, Format: provider.Ollama}); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
	for annotation, values := range map[string][]string{
		v1alpha1.ModelAnnotation:         {"a\nb", strings.Repeat("a", 254)},
		v1alpha1.ContextWindowAnnotation: {"8k", "0", "-1", "255", "2147483648"},
		v1alpha1.FormatAnnotation:        {"xml"},
	} {
		for _, value := range values {
			if _, err := compile.RequestFromAnnotations(map[string]string{annotation: value}); err == nil || !strings.Contains(err.Error(), annotation) {
				t.Errorf("%s: %q gave %v", annotation, value, err)
			}
		}
	}
}

func TestViewNamesAreStableAndDistinctLabels(t *testing.T) {
	// Running pods mount their views by these names.
	for request, want := range map[compile.ViewRequest]string{{}: "default", {Model: "qwen3.5:2b", ContextWindow: 8192}: "qwen3-5-2b-8192-71c59a3bcb4e"} {
		if got := request.Name(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	long, seen := strings.Repeat("model-", 40), map[string]bool{}
	for _, request := range []compile.ViewRequest{
		{}, {Model: "default"}, {Model: "a.b"}, {Model: "a:b"}, {Model: "A.B"}, {Model: "通义"}, {Model: long + "1"}, {Model: long + "2"},
		{Model: "8192"}, {ContextWindow: 8192}, {Model: "mcp"}, {Format: provider.MCP},
	} {
		name := request.Name()
		if faults := validation.IsDNS1123Label(name); len(faults) > 0 || seen[name] {
			t.Errorf("%+v is named %s: %v", request, name, faults)
		}
		seen[name] = true
	}
}

func TestResolve(t *testing.T) {
	p := policy(t, "defaultContextWindow: 4096, models: [{name: Local, contextWindow: 32768, format: ollama}, {name: gpt-5, contextWindow: 64000}, "+
		"{name: 'qwen3:32b', contextWindow: 16384}, {name: Qwen/Qwen3-32B, contextWindow: 131072}]")
	for _, c := range []struct {
		request compile.ViewRequest
		window  int
		format  provider.Format
		warns   bool
	}{
		{compile.ViewRequest{}, 4096, provider.OpenAI, false},
		{compile.ViewRequest{Model: "local"}, 32_768, provider.Ollama, false},
		{compile.ViewRequest{Model: "Local", ContextWindow: 1024, Format: provider.MCP}, 1024, provider.MCP, false},
		{compile.ViewRequest{Model: "gpt-5"}, 64_000, provider.Lookup("gpt-5").Format, false},
		{compile.ViewRequest{Model: "openai/gpt-5-2025-08-07"}, 64_000, provider.OpenAI, false},
		{compile.ViewRequest{Model: "ollama/qwen3:32b"}, 16_384, provider.Ollama, false},
		{compile.ViewRequest{Model: "qwen3-32b-awq"}, 4096, provider.OpenAI, true},
		{compile.ViewRequest{Model: "claude-haiku-4-5"}, 200_000, provider.Anthropic, false},
		{compile.ViewRequest{Model: "llama3.1:8b"}, 4096, provider.Ollama, true},
		{compile.ViewRequest{Model: "unheard-of"}, 4096, provider.OpenAI, true},
	} {
		target, warnings := compile.Resolve(p, c.request)
		if target.ContextWindow != c.window || target.Format != c.format || (len(warnings) > 0) != c.warns {
			t.Errorf("%+v: got %+v, %q", c.request, target, warnings)
		}
	}
}
