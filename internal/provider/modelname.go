package provider

import (
	"cmp"
	"regexp"
	"strings"
)

// These match what hosts and publishers add to a model's name.
var (
	bedrockName       = regexp.MustCompile(`^(?:[a-z-]{2,6}\.)?(?:anthropic|amazon|meta|mistral|cohere|deepseek|openai|qwen|google|minimax|moonshot|moonshotai|nvidia|writer|xai|zai)\.(.+?)(?:-v\d+(?::\d+)?|-\d+:\d+)?$`)
	routeSuffix       = regexp.MustCompile(`:(?:free|nitro|floor|online|thinking|exacto)$`)
	versionSuffix     = regexp.MustCompile(`(?:[-@]20\d\d-?\d\d-?\d\d|[-:@]latest|\.gguf)+$`)
	buildSuffix       = regexp.MustCompile(`(?:-(?:instruct|it|instant|versatile|cloud|gguf|mlx|awq|gptq|qat|ud|\d+e|\d+bit|(?:mx|nv)?(?:b?fp?|int)\d+|i?q\d(?:-(?:[01kmsl]|x[sl]))*))+$`)
	dashBeforeVersion = regexp.MustCompile(`^([a-z]+)-(\d)`)
)

// stripHost removes what a host adds to a model's name, and returns the host's format, if it has one.
func stripHost(name string) (bare string, format Format) {
	if rest, ok := strings.CutPrefix(name, "mistral:"); ok && strings.Contains(rest, "tral") {
		name = rest // This is the host, as in mistral:codestral-latest, and not Ollama's model mistral:7b.
	}
	// Hosts can nest, as in litellm:azure/gpt-4o. The outermost one that has a format of its own decides.
	for i := strings.IndexAny(name, "/:"); i > 0; i = strings.IndexAny(name, "/:") {
		hostFormat, isHost := hostFormat(name[:i])
		if !isHost && (name[i] != ':' || name[:i] == "ft" || format == Ollama || !startsWithModel(name[i+1:])) {
			break
		}
		name, format = name[i+1:], cmp.Or(format, hostFormat)
	}
	if tuned, ok := strings.CutPrefix(name, "ft:"); ok {
		name, _, _ = strings.Cut(tuned, ":") // ft:BASE:ORGANIZATION:SUFFIX:ID
	}
	name = routeSuffix.ReplaceAllString(name[strings.LastIndex(name, "/")+1:], "")
	if match := bedrockName.FindStringSubmatch(name); match != nil {
		if name = match[1]; format != Anthropic { // Anthropic's own client for Bedrock keeps its format.
			format = Bedrock
		}
	} else if strings.Contains(name, ":") {
		format = cmp.Or(format, Ollama) // Only Ollama has tags.
	}
	return versionSuffix.ReplaceAllString(name, ""), format
}

// startsWithModel tells HOST:MODEL, with a host that is not listed below, from Ollama's MODEL:TAG.
func startsWithModel(name string) bool {
	line := lineOf(modelKey(name[strings.LastIndex(name, "/")+1:]))
	return line.family != UnknownFamily && !line.openWeight
}

// hostFormat knows the prefixes of Pydantic AI, LiteLLM, LangChain and Vercel's AI SDK. "" leaves the format to the model.
func hostFormat(prefix string) (format Format, isHost bool) {
	switch strings.ReplaceAll(prefix, "_", "-") {
	case "ollama", "ollama-chat":
		return Ollama, true
	case "bedrock", "bedrock-converse", "amazon-bedrock", "converse":
		return Bedrock, true
	case "anthropic-bedrock", "bedrock-mantle-anthropic":
		return Anthropic, true
	case "openai-responses", "azure-responses", "responses":
		return OpenAIResponses, true
	case "azure", "azure-openai":
		return Azure, true
	case "openai-chat", "openrouter", "litellm", "litellm-proxy", "vercel", "vercel-ai-gateway", "github", "github-copilot",
		"alibaba", "baseten", "cerebras", "dashscope", "databricks", "deepinfra", "deepseek", "fireworks", "fireworks-ai", "groq", "heroku",
		"hosted-vllm", "huggingface", "ibm", "lm-studio", "mistralai", "moonshot", "moonshotai", "nebius", "nvidia", "nvidia-nim",
		"ovhcloud", "perplexity", "sambanova", "together", "together-ai", "togetherai", "vllm", "zai":
		return OpenAI, true
	case "gateway", "openai", "azure-ai", "anthropic", "cohere", "cohere-chat", "grok", "xai", "gemini", "vertex", "vertex-ai", "vertex-ai-beta",
		"google", "google-cloud", "google-gla", "google-vertex", "google-genai", "google-vertexai", "google-anthropic-vertex":
		return "", true
	default:
		return "", false
	}
}

// modelKey is the same for llama-3.1-8b and llama3.1:8b.
func modelKey(name string) string {
	dashed := strings.Map(func(r rune) rune {
		if strings.ContainsRune(".:_ ", r) {
			return '-'
		}
		return r
	}, name)
	return dashBeforeVersion.ReplaceAllString(dashed, "$1$2")
}
