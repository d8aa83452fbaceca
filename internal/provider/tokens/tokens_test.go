package tokens

import (
	"cmp"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/tiktoken-go/tokenizer/codec"
	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/catalogtest"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
	"github.com/toolcrib/toolcrib/internal/provider"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

var families = []provider.Family{
	provider.GPT, provider.GPTLegacy, provider.Claude, provider.ClaudeLegacy, provider.GeminiFamily,
	provider.Qwen, provider.QwenCoder, provider.Llama, provider.UnknownFamily,
}

func render(t rapid.TB, f provider.Format, tool catalog.Tool, level catalog.Level) provider.Rendered {
	r, err := f.Render(tool, level)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestStaysJustAboveTheRealTokenizers(t *testing.T) {
	// What each tool adds to the chat template of Qwen3 and of Llama 3.1, by their own tokenizers.
	measured := map[string][2]int{
		"english": {114, 144}, "digits": {190, 177}, "chinese": {123, 162}, "traditional": {134, 174},
		"japanese": {141, 175}, "korean": {149, 171}, "russian": {139, 161}, "arabic": {135, 169},
		"hindi": {209, 185}, "thai": {161, 180}, "vietnamese": {135, 164}, "emoji": {122, 160},
	}
	data, err := os.ReadFile("testdata/tools.json")
	var tools []catalog.Tool
	if err := cmp.Or(err, json.Unmarshal(data, &tools)); err != nil || len(tools) != len(measured) {
		t.Fatalf("read %d tools: %v", len(tools), err)
	}
	for _, tool := range tools {
		for i, family := range []provider.Family{provider.Qwen, provider.Llama} {
			most := 1.16
			if tool.Name == "arabic" && family == provider.Qwen {
				most = 1.45 // Persian shares its script, and costs Qwen that much more.
			}
			got, truth := Count(family, render(t, provider.OpenAI, tool, catalog.Full)), measured[tool.Name][i]
			if got < truth || float64(got) > most*float64(truth) {
				t.Errorf("%s for %s: counted %d, and the truth is %d", tool.Name, family, got, truth)
			}
		}
	}
}

// recordedTool is a tool in the request of any provider.
type recordedTool struct {
	Name, Description    string
	Parameters           json.RawMessage
	InputSchema          json.RawMessage `json:"input_schema"`
	JSONSchema           json.RawMessage `json:"parameters_json_schema"`
	Function             *recordedTool
	FunctionDeclarations []recordedTool
}

func (r recordedTool) tools() (tools []catalog.Tool) {
	if r.Function != nil {
		return r.Function.tools()
	}
	for _, declaration := range r.FunctionDeclarations {
		tools = append(tools, declaration.tools()...)
	}
	if r.Name != "" {
		// Only one of the three is set.
		inputSchema := append(append(r.Parameters, r.InputSchema...), r.JSONSchema...)
		tools = append(tools, catalog.Tool{Name: r.Name, Description: r.Description, InputSchema: inputSchema})
	}
	return tools
}

func TestNeverBelowARecordedBill(t *testing.T) {
	var file struct {
		Vectors []struct {
			ID, API, Model string
			Request        struct{ Tools []recordedTool }
			PromptTokens   int `json:"prompt_tokens"`
			Derived        struct {
				MessageTokens int `json:"message_text_o200k"`
			}
		}
	}
	if err := json.Unmarshal(testkit.Data(t, "../facts/token-vectors.json"), &file); err != nil {
		t.Fatal(err)
	}
	if len(file.Vectors) == 0 {
		t.Fatal("no bills were read")
	}
	formats := map[string]provider.Format{"openai-responses": provider.OpenAIResponses, "anthropic-messages": provider.Anthropic, "gemini": provider.Gemini}
	for _, v := range file.Vectors {
		model, format := provider.Lookup(v.Model), cmp.Or(formats[v.API], provider.OpenAI)
		counted := Overhead(model, format)
		for _, recorded := range v.Request.Tools {
			for _, tool := range recorded.tools() {
				counted += Count(model.Family, render(t, format, tool, catalog.Full))
			}
		}
		billed := v.PromptTokens - v.Derived.MessageTokens
		t.Logf("%s %-14s counted %4d, billed %4d: %.2f", v.ID, model.Family, counted, billed, float64(counted)/float64(billed))
		if counted < billed || counted > billed*3/2+32 {
			t.Errorf("%s, %s: counted %d, billed %d", v.ID, v.Model, counted, billed)
		}
	}
}

func TestWordsAddUpToTheWholeText(t *testing.T) {
	pieces := []string{" ", "  ", "\n", "\r\n", "\t", "\u00a0", "\u3000", "\u0085", "word", "Word", "'s", `":`, "{", "/", "<", ",", ".", "12345", "天气", "é", "\u0301", "👩‍💻", "_", "X", "'", "7", "٣", "²"}
	tokenizers := map[*vocabulary]*codec.Codec{o200k: codec.NewO200kBase(), cl100k: codec.NewCl100kBase()}
	testkit.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 50, 300).Draw(t, "pieces"), "")
		for v, c := range tokenizers {
			want, err := c.Count(text)
			if got := v.count([]byte(text)); err != nil || got != float64(want) {
				t.Fatalf("%s: got %v, want %v for %q", c.GetName(), got, want, text)
			}
		}
	})
}

func TestAWordTooLongToRememberIsStillCounted(t *testing.T) {
	word := strings.Repeat("a1", 5000)
	for range 2 {
		if got := cl100k.count([]byte(word)); got != 10_000 {
			t.Errorf("got %v", got)
		}
	}
}

func TestUnknownIsTheCostliest(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		tool, _ := catalogtest.RandomTool(t)
		r := render(t, rapid.SampledFrom(provider.Formats()).Draw(t, "format"), tool, catalog.Full)
		for _, family := range families {
			if known, unknown := Count(family, r), Count(provider.UnknownFamily, r); known <= 0 || known > unknown {
				t.Fatalf("%s: %d, unknown: %d, for %s", family, known, unknown, r.JSON)
			}
		}
	})
}

func TestGPTOSSPaysTwiceForAnObjectsDescription(t *testing.T) {
	inputSchema := `{"type":"object","properties":{"o":{"type":"object","description":"` + strings.Repeat("word ", 100) + `"}}}`
	if got := Count(provider.GPT, render(t, provider.OpenAI, catalog.Tool{Name: "a", InputSchema: []byte(inputSchema)}, catalog.Full)); got < 200 {
		t.Errorf("got %d", got)
	}
}

func TestTypeScriptLayout(t *testing.T) {
	parameters, err := schema.Parse([]byte(`{"type":"object","required":["q"],"$defs":{"n":{"properties":{"next":{"$ref":"#/$defs/n"}}}},"properties":{
		"q":{"type":"string","description":"Query."},"sort":{"enum":["asc",1],"default":"asc"},
		"ids":{"type":"array","items":{"anyOf":[{"type":"integer"},{"type":"null"}]}},"list":{"$ref":"#/$defs/n"}}}`))
	if err != nil {
		t.Fatal(err)
	}
	const want = `// Finds.
// Fast.
type find = (_: {
// Query.
q: string,
sort?: "asc" | 1, // default: "asc"
ids?: integer | null[],
list?: {
  next?: any,
  },
}) => any;

`
	if got := string((&function{name: "find", description: "Finds.\nFast.", parameters: parameters}).typeScript()); got != want {
		t.Errorf("got:\n%s", got)
	}
}

// BenchmarkCatalogue checks, renders and counts mcp-large at three levels,
// from an empty memo, beside one pass of the tokenizer over the same tools.
func BenchmarkCatalogue(b *testing.B) {
	tools := catalogtest.Real(b, "mcp-large")
	text, _ := json.Marshal(tools)
	tokenizer := codec.NewO200kBase()
	CountText(provider.UnknownFamily, "load")
	b.Run("tokenizer-pass", func(b *testing.B) {
		for b.Loop() {
			_, _ = tokenizer.Count(string(text))
		}
	})
	for _, name := range []string{"gpt-5", "claude-opus-5", "gemini-2.5-pro", "qwen3.5:2b", "llama-3.1-8b", "unknown"} {
		model := provider.Lookup(name)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				for _, v := range []*vocabulary{o200k, cl100k, llama, qwen, sentencePiece} {
					clear(v.memo[:])
				}
				for _, tool := range tools {
					if err := schema.Check(tool.InputSchema); err != nil {
						b.Fatal(err)
					}
					for _, level := range []catalog.Level{catalog.Full, catalog.Compact, catalog.Stub} {
						Count(model.Family, render(b, model.Format, tool, level))
					}
				}
			}
		})
	}
}

func TestALaterQwenIsNeverTakenForQwen3(t *testing.T) {
	for name, want := range map[string]int{
		"qwen3": 96, "qwen3:0.6b": 96, "Qwen/Qwen3-8B": 96, "qwen2.5:7b": 112,
		"qwen3.5:4b": 240, "qwen3_5-4b": 240, "qwen3-5-4b": 240, "qwen-3.5-4b": 240, "qwen3-coder-plus": 240,
	} {
		if got := Overhead(provider.Lookup(name), provider.OpenAI); got != want {
			t.Errorf("%s: got %d, want %d", name, got, want)
		}
	}
}

func TestOllamasEscapesAreCounted(t *testing.T) {
	inputSchema := `{"type":"object","properties":{"a":{"items":{"description":"` + strings.Repeat("<a> & ", 100) + `"}}}}`
	tool := catalog.Tool{Name: "html", InputSchema: []byte(inputSchema)}
	count := func(family provider.Family, format provider.Format) int {
		return Count(family, render(t, format, tool, catalog.Full))
	}
	for _, family := range []provider.Family{provider.Qwen, provider.QwenCoder, provider.Llama, provider.UnknownFamily} {
		// Each of the 300 escapes is a backslash and u, and then digits.
		if got := count(family, provider.Ollama); got < 600 || got <= count(family, provider.OpenAI) {
			t.Errorf("%s: got %d, and %d without escapes", family, got, count(family, provider.OpenAI))
		}
	}
}
