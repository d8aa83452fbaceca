package provider

import (
	"cmp"
	"slices"
	"strings"
	"sync"
)

// Family is a set of models that share a tokenizer and a layout of their tools.
type Family string

// The families.
const (
	GPT Family = "gpt"
	// GPTLegacy is GPT-4 Turbo and earlier, which have the older vocabulary.
	GPTLegacy Family = "gpt-legacy"
	// Claude is Opus 4.7 and later, whose tokenizer makes about 30% more tokens than ClaudeLegacy's.
	Claude       Family = "claude"
	ClaudeLegacy Family = "claude-legacy"
	GeminiFamily Family = "gemini"
	Qwen         Family = "qwen"
	// QwenCoder is given its tools as XML.
	QwenCoder Family = "qwen-coder"
	Llama     Family = "llama"
	// UnknownFamily is counted at the highest cost of all the others.
	UnknownFamily Family = "unknown"
)

// Model is what is known of a model from its name.
type Model struct {
	// Name is as it was asked for.
	Name string `json:"name"`
	// ID is the name without its host, date and packaging, as the table spells it if Known.
	ID     string `json:"id"`
	Family Family `json:"family"`
	// Format is that of the model's provider, or of the host that its name shows.
	Format Format `json:"format"`
	// ContextWindow is the most input that the model takes, or 0 if unknown.
	// For an OpenWeight model it is the trained maximum: a server may allow far less.
	ContextWindow int  `json:"contextWindow"`
	OpenWeight    bool `json:"openWeight"`
	// Known says that the table has exactly this model.
	Known bool `json:"known"`
}

// ServedAs reports whether two names are sure to mean one model on one kind of
// server. An open model's names may lead to servers with different windows.
func (m Model) ServedAs(other Model) bool {
	return m.ID == other.ID && m.Format == other.Format && (m.Known && !m.OpenWeight || m.Format == Ollama)
}

// Models lists the built-in table.
func Models() []Model {
	models := make([]Model, len(table))
	for i, row := range table {
		models[i] = Lookup(row.id)
	}
	return models
}

// Lookup finds a model by any usual spelling of its name. A window is never
// taken from a similar name, as gpt-4 and gpt-4o differ sixteenfold. The
// family and format are, since a vendor's models share them.
func Lookup(name string) Model {
	bare, hostFormat := stripHost(strings.ToLower(strings.TrimSpace(name)))
	m := Model{Name: name, ID: bare}
	key := modelKey(bare)
	row, known := tableByKey()[key]
	if !known {
		// A suffix such as -instruct marks a build of an open model, but a different model if it is hosted.
		row, known = tableByKey()[buildSuffix.ReplaceAllString(key, "")]
		known = known && row.openWeight
	}
	if known {
		m.ID, m.ContextWindow, m.OpenWeight, m.Known = row.id, row.window, row.openWeight, true
		key = modelKey(row.id)
	}
	line := lineOf(key)
	if hostFormat == Azure && line.format != OpenAI {
		hostFormat = "" // Azure serves Claude, and the Responses API, in their own formats.
	}
	m.Family, m.Format, m.OpenWeight = line.family, cmp.Or(hostFormat, line.format), m.OpenWeight || line.openWeight
	return m
}

var tableByKey = sync.OnceValue(func() map[string]tableRow {
	rows := map[string]tableRow{}
	for _, row := range table {
		for _, name := range append([]string{row.id}, row.aliases...) {
			key := modelKey(name)
			rows[key] = row
			if row.openWeight {
				rows[buildSuffix.ReplaceAllString(key, "")] = row
			}
		}
	}
	return rows
})

// modelLine is what a vendor's related models have in common.
type modelLine struct {
	family     Family
	format     Format
	openWeight bool
}

func lineOf(key string) modelLine {
	startsWith := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	}
	switch {
	case startsWith("gpt-oss"):
		return modelLine{GPT, OpenAI, true}
	case startsWith("gpt6", "gpt5-6", "codex"), startsWith("gpt5", "o1", "o3") && (strings.Contains(key, "-codex") || strings.Contains(key, "-pro")):
		return modelLine{GPT, OpenAIResponses, false} // Chat Completions refuses them tools, at least while they reason.
	case startsWith("gpt5", "gpt4o", "gpt4-1-", "gpt4-5", "o1", "o3", "o4"), key == "gpt4-1":
		return modelLine{GPT, OpenAI, false}
	case startsWith("gpt3", "gpt4-"), key == "gpt4":
		return modelLine{GPTLegacy, OpenAI, false}
	case startsWith("claude3", "claude-haiku-4", "claude-sonnet-4", "claude-opus-4-1", "claude-opus-4-5", "claude-opus-4-6"), key == "claude-opus-4":
		return modelLine{ClaudeLegacy, Anthropic, false}
	case startsWith("claude"):
		return modelLine{Claude, Anthropic, false}
	case startsWith("gemini"):
		return modelLine{GeminiFamily, Gemini, false}
	case startsWith("nova-"):
		return modelLine{UnknownFamily, Bedrock, false}
	case startsWith("qwen3-coder"):
		return modelLine{QwenCoder, OpenAI, true}
	case startsWith("qwen2", "qwen3", "qwq"):
		return modelLine{Qwen, OpenAI, true}
	case startsWith("llama3", "llama4", "meta-llama-3"):
		return modelLine{Llama, OpenAI, true}
	default:
		return modelLine{UnknownFamily, OpenAI, false}
	}
}
