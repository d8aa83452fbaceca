// Package sdks checks rendered tools against the providers' own Go SDKs. It is
// a module of its own, which keeps those out of the product's dependencies.
// Run it with make test-sdks.
package sdks

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/document"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/types"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	ollama "github.com/ollama/ollama/api"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/responses"
	"google.golang.org/genai"
)

// Each tool must come back unchanged from the SDK's types: a field that they
// lack, or read in another way, shows as a difference.
func TestToolsSurviveTheSDKs(t *testing.T) {
	for format, throughSDK := range map[string]func(*testing.T, []byte) []byte{
		"openai":           through[openai.ChatCompletionToolUnionParam],
		"openai-responses": through[responses.ToolUnionParam],
		"azure":            through[openai.ChatCompletionToolUnionParam],
		"anthropic":        through[anthropic.ToolParam],
		"gemini":           through[genai.Tool],
		"bedrock":          throughBedrock,
		"ollama":           through[ollama.Tool],
		"mcp":              throughMCP,
	} {
		files, _ := filepath.Glob(filepath.Join(os.Getenv("RENDERED"), "*."+format+".json"))
		if len(files) == 0 {
			t.Fatalf("$RENDERED holds no tools in the format %s: run make test-sdks", format)
		}
		for _, file := range files {
			t.Run(filepath.Base(file), func(t *testing.T) {
				data, err := os.ReadFile(file)
				if err != nil {
					t.Fatal(err)
				}
				compare(t, decode[[]any](t, data), decode[[]any](t, throughSDK(t, data)))
			})
		}
	}
}

func compare(t *testing.T, rendered, returned []any) {
	if len(rendered) == 0 || len(rendered) != len(returned) {
		t.Fatalf("%d tools came back as %d", len(rendered), len(returned))
	}
	// An SDK may leave out what is empty.
	ignoreEmpty := cmpopts.IgnoreMapEntries(func(key string, value any) bool {
		list, isList := value.([]any)
		return key == "required" && isList && len(list) == 0 || key == "description" && value == ""
	})
	for i := range rendered {
		if !reflect.DeepEqual(rendered[i], returned[i]) && !cmp.Equal(rendered[i], returned[i], ignoreEmpty) {
			t.Fatalf("tool %d (-rendered +returned):\n%s", i, cmp.Diff(rendered[i], returned[i], ignoreEmpty))
		}
	}
}

func decode[T any](t *testing.T, data []byte) (value T) {
	d := json.NewDecoder(bytes.NewReader(data))
	d.DisallowUnknownFields()
	if err := d.Decode(&value); err != nil {
		t.Fatal(err)
	}
	return value
}

func encode(t *testing.T, value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func through[Tool any](t *testing.T, data []byte) []byte {
	return encode(t, decode[[]Tool](t, data))
}

// throughMCP also adds each tool to a server, which panics on a schema that it cannot serve.
func throughMCP(t *testing.T, data []byte) []byte {
	tools := decode[[]*mcp.Tool](t, data)
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	for _, tool := range tools {
		server.AddTool(tool, nil)
	}
	return encode(t, tools)
}

// throughBedrock returns what the SDK validates and sends, as its types have no JSON form of their own.
func throughBedrock(t *testing.T, data []byte) []byte {
	var config types.ToolConfiguration
	for _, tool := range decode[[]struct {
		ToolSpec struct {
			Name, Description *string
			InputSchema       struct{ JSON any }
		}
	}](t, data) {
		config.Tools = append(config.Tools, &types.ToolMemberToolSpec{Value: types.ToolSpecification{
			Name:        tool.ToolSpec.Name,
			Description: tool.ToolSpec.Description,
			InputSchema: &types.ToolInputSchemaMemberJson{Value: document.NewLazyDocument(tool.ToolSpec.InputSchema.JSON)},
		}})
	}
	bodies := make(chan []byte, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // A short body fails to decode below.
		bodies <- body
		fmt.Fprint(w, "{}")
	}))
	defer server.Close()
	client := bedrockruntime.New(bedrockruntime.Options{
		Region: "us-east-1", BaseEndpoint: &server.URL, RetryMaxAttempts: 1,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "test", SecretAccessKey: "test"}, nil
		}),
	})
	if _, err := client.Converse(t.Context(), &bedrockruntime.ConverseInput{ModelId: new("model"), ToolConfig: &config}); err != nil {
		t.Fatal(err)
	}
	return decode[struct {
		ToolConfig struct{ Tools json.RawMessage }
	}](t, <-bodies).ToolConfig.Tools
}
