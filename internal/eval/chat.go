package eval

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/toolcrib/toolcrib/internal/selector/remote"
)

// chatReplyItems lets a reply be a little over 1 MiB.
const chatReplyItems = 4

// Chat is a model behind an OpenAI-compatible /v1/chat/completions.
type Chat struct {
	remote.Endpoint
	Model string
	// MaxTokens bounds each reply.
	MaxTokens int
	// MaxTurns bounds each task, and defaults to DefaultTurns.
	MaxTurns int
	// Only is the one strategy to try, or empty for all.
	Only Strategy
}

func (c Chat) strategies() []Strategy {
	if c.Only != "" {
		return []Strategy{c.Only}
	}
	return Strategies()
}

// message is a chat message from the agent's side.
type message struct {
	Role       string `json:"role"`
	Content    string `json:"content"`
	ToolCallID string `json:"tool_call_id,omitempty"`
}

func (m message) encode() json.RawMessage {
	data, _ := json.Marshal(m) // Strings always encode.
	return data
}

type chatRequest struct {
	Model               string            `json:"model,omitempty"`
	Messages            []json.RawMessage `json:"messages"`
	Tools               json.RawMessage   `json:"tools,omitempty"`
	ToolChoice          json.RawMessage   `json:"tool_choice,omitempty"`
	MaxTokens           int               `json:"max_tokens,omitempty"`
	MaxCompletionTokens int               `json:"max_completion_tokens,omitempty"`
}

// completion is the model's part of one turn.
type completion struct {
	// message must go back as it came: Gemini and DeepSeek refuse a
	// conversation that has lost the signature or the reasoning of a call.
	message json.RawMessage
	calls   []toolCall
	// cut says that the reply reached MaxTokens.
	cut   bool
	usage chatUsage
}

type toolCall struct {
	ID       string `json:"id"`
	Function struct {
		Name string `json:"name"`
		// Arguments is a JSON string that holds their text.
		Arguments json.RawMessage `json:"arguments"`
	} `json:"function"`
}

type chatUsage struct {
	Prompt     int `json:"prompt_tokens"`
	Completion int `json:"completion_tokens"`
	Details    struct {
		Cached int `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
}

// complete leaves sampling to the server, since some models refuse any temperature but their own.
func (c Chat) complete(ctx context.Context, request chatRequest) (completion, error) {
	var reply struct {
		Choices []struct {
			Message      json.RawMessage `json:"message"`
			FinishReason string          `json:"finish_reason"`
		} `json:"choices"`
		Usage chatUsage `json:"usage"`
	}
	// Servers disagree on the name of the limit: Ollama ignores max_completion_tokens, and OpenAI's reasoning
	// models refuse max_tokens.
	request.Model, request.MaxTokens = c.Model, c.MaxTokens
	err := c.Post(ctx, request, &reply, chatReplyItems)
	if failure, ok := errors.AsType[*remote.Failure](err); ok && failure.Kind == remote.Refused && strings.Contains(failure.Detail, "max_completion_tokens") {
		request.MaxTokens, request.MaxCompletionTokens = 0, c.MaxTokens
		err = c.Post(ctx, request, &reply, chatReplyItems)
	}
	if err != nil {
		return completion{}, err
	}
	if len(reply.Choices) == 0 {
		return completion{}, errors.New("sent no choices")
	}
	choice := reply.Choices[0]
	var made struct {
		Calls []toolCall `json:"tool_calls"`
	}
	if err := json.Unmarshal(choice.Message, &made); err != nil {
		return completion{}, fmt.Errorf("sent a message that cannot be read: %w", err)
	}
	return completion{message: choice.Message, calls: made.Calls, cut: choice.FinishReason == "length", usage: reply.Usage}, nil
}
