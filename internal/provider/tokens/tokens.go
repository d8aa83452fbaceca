// Package tokens counts what tools cost a model: on the text that its family
// is really given, with a real tokenizer, and never too low. It is apart from
// package provider because the vocabularies add megabytes to a program.
package tokens

import (
	"bytes"
	"math"
	"regexp"
	"strings"
	"sync"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
	"github.com/toolcrib/toolcrib/internal/provider"
)

// Margins, for tokenizers and layouts that are not public.
const (
	gptMargin          = 1.05
	claudeLegacyMargin = 1.2
	claudeMargin       = claudeLegacyMargin * 1.35
	geminiMargin       = 1.15
	// Gemini unrolls a recursive schema, to a depth that it does not state.
	geminiRecursionCopies = 4
	// Servers write the same tool with small differences, such as in key order.
	openMargin = 1.02
)

// Count returns the tokens that one tool adds to a request. Overhead plus the
// sum of the counts bounds the cost of any set of tools.
func Count(family provider.Family, tool provider.Rendered) int {
	parameters, err := schema.Parse(tool.Tool.InputSchema)
	if err != nil {
		return len(tool.JSON) // Too large or deep to lay out. No token is shorter than a byte.
	}
	f := function{name: tool.Tool.Name, description: tool.Tool.Description, parameters: parameters, escapesHTML: tool.Format == provider.Ollama}
	return int(math.Ceil(f.cost(family)))
}

// CostAlike reports whether Count is the same for two renderings, as it often is for one tool in two formats.
func CostAlike(a, b provider.Rendered) bool {
	return a.Tool.Name == b.Tool.Name && a.Tool.Description == b.Tool.Description && bytes.Equal(a.Tool.InputSchema, b.Tool.InputSchema) &&
		(a.Format == provider.Ollama) == (b.Format == provider.Ollama)
}

func (f *function) cost(family provider.Family) float64 {
	switch family {
	case provider.GPT:
		return o200k.count(f.typeScript()) * gptMargin
	case provider.GPTLegacy:
		return cl100k.count(f.typeScript()) * gptMargin
	case provider.ClaudeLegacy:
		return cl100k.count(f.taggedJSON()) * claudeLegacyMargin
	case provider.Claude:
		return cl100k.count(f.taggedJSON()) * claudeMargin
	case provider.GeminiFamily:
		return f.geminiCost()
	case provider.Qwen:
		return qwen.count(f.jsonLine()) * openMargin
	case provider.QwenCoder:
		return qwen.count(f.xml()) * openMargin
	case provider.Llama:
		cost := llama.count(f.indentedJSON())
		if f.escapesHTML {
			cost = max(cost, llama.count(f.jsonLine())) // Ollama's template writes a line, as for Qwen.
		}
		return cost * openMargin
	default:
		return max(f.cost(provider.Claude), f.cost(provider.Llama), f.cost(provider.QwenCoder), f.cost(provider.Qwen),
			f.cost(provider.GeminiFamily), f.cost(provider.GPTLegacy))
	}
}

func (f *function) geminiCost() float64 {
	cost := sentencePiece.count(f.declarationLine())
	targets := f.parameters.Targets()
	f.parameters.Walk(func(s *schema.Node) {
		if target := targets[s.Get("$ref").Str()]; target != nil {
			cost += geminiRecursionCopies * sentencePiece.count(lineJSON(target, false))
		}
	})
	return cost * geminiMargin
}

// Overhead returns the tokens that a request with tools costs besides them:
// the provider's or the chat template's fixed text, and the frame of a turn.
func Overhead(model provider.Model, format provider.Format) int {
	switch model.Family {
	case provider.GPT, provider.GPTLegacy:
		return gptOverhead(model.ID, format)
	case provider.Claude, provider.ClaudeLegacy:
		return claudeSystemPrompt(model.ID) + 16
	case provider.GeminiFamily:
		return 16
	case provider.Qwen, provider.QwenCoder:
		return qwenOverhead(model)
	case provider.Llama:
		if strings.HasPrefix(strings.ReplaceAll(model.ID, "-", ""), "llama4") {
			return 680 // As billed by Groq, which adds a prompt of its own.
		}
		return 96
	default:
		if format == provider.Anthropic || format == provider.Bedrock {
			return 870 // Amazon Nova's, the highest on record.
		}
		return longestTemplate
	}
}

// longestTemplate covers the fixed text of Qwen3-Coder, and of Qwen 3.5 and later.
const longestTemplate = 240

// plainQwen3 matches a size straight after the name, which no later version, however spelt, has.
var plainQwen3 = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^qwen3(?:[-:][\d.]+b|$)`) })

func qwenOverhead(model provider.Model) int {
	switch {
	case plainQwen3().MatchString(model.ID):
		return 96
	case strings.HasPrefix(model.ID, "qwen2"):
		return 112 // Qwen 2.5 adds a system prompt of its own.
	default:
		return longestTemplate
	}
}

func gptOverhead(id string, format provider.Format) int {
	switch {
	case strings.HasPrefix(id, "gpt-oss"):
		return 128
	case format == provider.OpenAIResponses:
		return 48
	case strings.HasPrefix(id, "gpt-3"), strings.HasPrefix(id, "gpt-4"):
		return 32
	default:
		return 116
	}
}

// claudeSystemPrompt is Anthropic's stated size of the prompt that enables
// tools, in its longer form, which is used when a call is forced.
func claudeSystemPrompt(id string) int {
	switch id {
	case "claude-opus-4", "claude-opus-4-1", "claude-sonnet-4":
		return 315
	case "claude-opus-4-5", "claude-sonnet-4-5", "claude-haiku-4-5", "claude-opus-4-6", "claude-sonnet-4-6":
		return 589
	case "claude-opus-4-8", "claude-opus-5":
		return 410
	case "claude-sonnet-5":
		return 474
	default:
		return 804 // Opus 4.7's, the longest that is stated.
	}
}
