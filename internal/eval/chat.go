package eval

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/toolcrib/toolcrib/internal/selector/remote"
)

// Chat is a model behind an OpenAI-compatible /v1/chat/completions.
type Chat struct {
	remote.Endpoint
	Model string
	// MaxTokens bounds each reply.
	MaxTokens int
}

type message struct {
	Role       string     `json:"role"`
	Content    string     `json:"content"`
	ToolCalls  []toolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
}

type toolCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

type chatRequest struct {
	Model      string          `json:"model,omitempty"`
	Messages   []message       `json:"messages"`
	Tools      json.RawMessage `json:"tools,omitempty"`
	ToolChoice json.RawMessage `json:"tool_choice,omitempty"`
	MaxTokens  int             `json:"max_completion_tokens"`
}

type chatUsage struct {
	Prompt     int `json:"prompt_tokens"`
	Completion int `json:"completion_tokens"`
	Details    struct {
		Cached int `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
}

// complete leaves sampling to the server, since some models refuse any temperature but their own.
func (c Chat) complete(ctx context.Context, request chatRequest) (message, chatUsage, error) {
	var reply struct {
		Choices []struct {
			Message message `json:"message"`
		} `json:"choices"`
		Usage chatUsage `json:"usage"`
	}
	request.Model, request.MaxTokens = c.Model, c.MaxTokens
	if err := c.Post(ctx, request, &reply, 4); err != nil {
		return message{}, chatUsage{}, err
	}
	if len(reply.Choices) == 0 {
		return message{}, reply.Usage, errors.New("sent no choices")
	}
	return reply.Choices[0].Message, reply.Usage, nil
}
