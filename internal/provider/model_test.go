package provider

import (
	"cmp"
	"encoding/json"
	"testing"

	"github.com/toolcrib/toolcrib/internal/testkit"
)

func TestLookupReadsEverySpelling(t *testing.T) {
	for _, c := range []struct {
		name, id string
		format   Format
		family   Family
	}{
		{" GPT-4o ", "gpt-4o", OpenAI, GPT},
		{"gpt-4o-mini-2024-07-18", "gpt-4o-mini", OpenAI, GPT},
		{"openai/gpt-4.1", "gpt-4.1", OpenAI, GPT},
		{"openai:gpt-5.4-mini-2026-03-17", "gpt-5.4-mini", OpenAI, GPT},
		{"gpt-4-0613", "gpt-4", OpenAI, GPTLegacy},
		{"gpt-4-1106-preview", "gpt-4-turbo", OpenAI, GPTLegacy},
		{"azure/gpt-35-turbo", "gpt-3.5-turbo", Azure, GPTLegacy},
		{"azure_openai:gpt-4o", "gpt-4o", Azure, GPT},
		{"azure/gpt-5-codex", "gpt-5-codex", OpenAIResponses, GPT},
		{"azure/responses/gpt-5-codex", "gpt-5-codex", OpenAIResponses, GPT},
		{"azure_ai/claude-sonnet-4-6", "claude-sonnet-4-6", Anthropic, ClaudeLegacy},
		{"google-cloud:gemini-2.5-pro", "gemini-2.5-pro", Gemini, GeminiFamily},
		{"openai-chat:gpt-5", "gpt-5", OpenAI, GPT},
		{"gateway/anthropic:claude-sonnet-4-6", "claude-sonnet-4-6", Anthropic, ClaudeLegacy},
		{"gateway/openai-responses:gpt-5", "gpt-5", OpenAIResponses, GPT},
		{"gateway/groq:openai/gpt-oss-120b", "gpt-oss-120b", OpenAI, GPT},
		{"nebius:Qwen/Qwen3-32B", "qwen3-32b", OpenAI, Qwen},
		{"openai/responses/gpt-5", "gpt-5", OpenAIResponses, GPT},
		{"bedrock/converse/us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5", Bedrock, ClaudeLegacy},
		{"litellm_proxy/anthropic/claude-sonnet-4-6", "claude-sonnet-4-6", OpenAI, ClaudeLegacy},
		{"google_anthropic_vertex:claude-haiku-4-5@20251001", "claude-haiku-4-5", Anthropic, ClaudeLegacy},
		{"anthropic_bedrock:us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5", Anthropic, ClaudeLegacy},
		{"togetherai:Qwen/Qwen3-32B", "qwen3-32b", OpenAI, Qwen},
		{"vertex:gemini-2.5-pro", "gemini-2.5-pro", Gemini, GeminiFamily},
		{"a-new-host:claude-sonnet-4-6", "claude-sonnet-4-6", Anthropic, ClaudeLegacy},
		{"ft:gpt-4o-mini-2024-07-18:acme:support:9a8b", "gpt-4o-mini", OpenAI, GPT},
		{"gpt-6-astra", "gpt-6-astra", OpenAIResponses, GPT},
		{"gpt-5.6-terra", "gpt-5.6-terra", OpenAIResponses, GPT},
		{"claude-haiku-5-5", "claude-haiku-5-5", Anthropic, Claude},
		{"google_vertexai:gemini-3.8-flash", "gemini-3.8-flash", Gemini, GeminiFamily},
		{"openai/gpt-oss-120b:exacto", "gpt-oss-120b", OpenAI, GPT},
		{"xai.grok-4.3", "grok-4.3", Bedrock, UnknownFamily},
		{"us.amazon.nova-micro-v1:0", "nova-micro-v1", Bedrock, UnknownFamily},
		{"gpt-5.5-pro-2026-04-23", "gpt-5.5-pro", OpenAIResponses, GPT},
		{"gemini-flash-latest", "gemini-flash-latest", Gemini, GeminiFamily},
		{"claude-3-7-sonnet-latest", "claude-3-7-sonnet", Anthropic, ClaudeLegacy},
		{"litellm:gpt-4o", "gpt-4o", OpenAI, GPT},
		{"cerebras:llama3.1-8b", "llama-3.1-8b", OpenAI, Llama},
		{"deepseek:deepseek-v4-pro", "deepseek-v4-pro", OpenAI, UnknownFamily},
		{"mistral:mistral-large-2512", "mistral-large-2512", OpenAI, UnknownFamily},
		{"gpt-oss:20b", "gpt-oss-20b", Ollama, GPT},
		{"openai.gpt-oss-120b-1:0", "gpt-oss-120b", Bedrock, GPT},
		{"claude-sonnet-4-5-20250929", "claude-sonnet-4-5", Anthropic, ClaudeLegacy},
		{"claude-opus-4-20250514", "claude-opus-4", Anthropic, ClaudeLegacy},
		{"claude-haiku-4-5@20251001", "claude-haiku-4-5", Anthropic, ClaudeLegacy},
		{"anthropic/claude-opus-4.7", "claude-opus-4-7", Anthropic, Claude},
		{"openrouter/anthropic/claude-opus-4.7", "claude-opus-4-7", OpenAI, Claude},
		{"us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5", Bedrock, ClaudeLegacy},
		{"global.anthropic.claude-opus-4-6-v1", "claude-opus-4-6", Bedrock, ClaudeLegacy},
		{"arn:aws:bedrock:eu-west-1:1:inference-profile/eu.amazon.nova-pro-v1:0", "nova-pro-v1", Bedrock, UnknownFamily},
		{"meta.llama3-3-70b-instruct-v1:0", "llama-3.3-70b-instruct", Bedrock, Llama},
		{"models/gemini-2.5-pro", "gemini-2.5-pro", Gemini, GeminiFamily},
		{"qwen3.5:2b", "qwen3.5-2b", Ollama, Qwen},
		{"ollama/qwen2.5:7b-instruct-q4_K_M", "qwen2.5-7b-instruct", Ollama, Qwen},
		{"Qwen/Qwen3-32B-AWQ", "qwen3-32b", OpenAI, Qwen},
		{"qwen/qwen3-32b:free", "qwen3-32b", OpenAI, Qwen},
		{"qwen3-coder:30b", "qwen3-coder-30b-a3b-instruct", Ollama, QwenCoder},
		{"/models/Meta-Llama-3.1-8B-Instruct-Q8_0.gguf", "llama-3.1-8b", OpenAI, Llama},
		{"llama3.3:latest", "llama-3.3-70b-instruct", Ollama, Llama},
		{"meta-llama/Llama-4-Maverick-17B-128E-Instruct-FP8", "llama-4-maverick-17b-instruct", OpenAI, Llama},
		{"gemma3:27b", "gemma-3-27b-it", Ollama, UnknownFamily},
		{"mistral-nemo:12b", "mistral-nemo", Ollama, UnknownFamily},
	} {
		m := Lookup(c.name)
		if !m.Known || m.ContextWindow == 0 || m.Name != c.name || m.ID != c.id || m.Format != c.format || m.Family != c.family {
			t.Errorf("%q: got %+v, want %s, %s, %s", c.name, m, c.id, c.format, c.family)
		}
	}
}

func TestEveryBedrockVendorGetsItsFormat(t *testing.T) {
	for _, name := range []string{"moonshot.kimi-k2-thinking", "nvidia.nemotron-nano-9b-v2", "us.writer.palmyra-x5-v1:0"} {
		if got := Lookup(name).Format; got != Bedrock {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestASimilarNameGivesNoWindow(t *testing.T) {
	for name, family := range map[string]Family{
		"": UnknownFamily, "my-model": UnknownFamily, "gpt": UnknownFamily, "/": UnknownFamily,
		"gpt-4-32k": GPTLegacy, "gpt-3.5-turbo-instruct": GPTLegacy, "gpt-3.5-turbo-0613": GPTLegacy,
		"gpt-5-chat-latest": GPT, "gpt-5.4-cyber": GPT, "gpt-4o-realtime": GPT, "o3-mini-high": GPT,
		"claude-opus-4-9": Claude, "claude-3-haiku-20240307": ClaudeLegacy, "gemini-2.5-flash-image": GeminiFamily,
		"qwen3:4b": Qwen, "mistral:7b": UnknownFamily, "deepseek-r1-distill-qwen-7b": UnknownFamily,
	} {
		if m := Lookup(name); m.Known || m.ContextWindow != 0 || m.Family != family {
			t.Errorf("%q: got %+v, want no window and family %s", name, m, family)
		}
	}
}

func TestEveryRowIsFoundByItsOwnNames(t *testing.T) {
	if len(Models()) < 60 {
		t.Errorf("the table has %d models", len(Models()))
	}
	for _, row := range table {
		for _, name := range append([]string{row.id}, row.aliases...) {
			if m := Lookup(name); m.ID != row.id || m.ContextWindow != row.window || m.OpenWeight != row.openWeight {
				t.Errorf("%q: got %+v, want %+v", name, m, row)
			}
		}
	}
}

func TestWindowsAgreeWithTheirSource(t *testing.T) {
	var source struct {
		Models []struct {
			ID       string
			Context  int
			MaxInput int `json:"max_input"`
		}
	}
	if err := json.Unmarshal(testkit.Data(t, "../facts/context-windows.json"), &source); err != nil {
		t.Fatal(err)
	}
	if len(source.Models) == 0 {
		t.Fatal("no models were read")
	}
	for _, m := range source.Models {
		if got, want := Lookup(m.ID).ContextWindow, cmp.Or(m.MaxInput, m.Context); got != want || want == 0 {
			t.Errorf("%s: got %d, want %d", m.ID, got, want)
		}
	}
}
