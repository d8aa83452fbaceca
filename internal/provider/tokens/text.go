package tokens

import "github.com/toolcrib/toolcrib/internal/provider"

// CountText returns the tokens of plain text in a prompt, with the same margins as Count.
func CountText(family provider.Family, text string) float64 {
	data := []byte(text)
	switch family {
	case provider.GPT:
		return o200k.count(data) * gptMargin
	case provider.GPTLegacy:
		return cl100k.count(data) * gptMargin
	case provider.ClaudeLegacy:
		return cl100k.count(data) * claudeLegacyMargin
	case provider.Claude:
		return cl100k.count(data) * claudeMargin
	case provider.GeminiFamily:
		return sentencePiece.count(data) * geminiMargin
	case provider.Qwen, provider.QwenCoder:
		return qwen.count(data) * openMargin
	case provider.Llama:
		return llama.count(data) * openMargin
	default:
		return max(CountText(provider.Claude, text), CountText(provider.Llama, text), CountText(provider.Qwen, text), CountText(provider.GeminiFamily, text))
	}
}
