package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/toolcrib/toolcrib/internal/eval"
	"github.com/toolcrib/toolcrib/internal/importer"
)

// definition is a tool as an MCP server lists it.
type definition struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"inputSchema"`
	Meta        origin          `json:"_meta,omitzero"`
}

// origin gives a tool its group when it is imported.
type origin struct {
	Server string `json:"server"`
}

// These are the tools that are called. Every catalogue has them.
var (
	echo = definition{
		Name: "parrot_echo", Description: "Repeat a phrase as a parrot would.",
		InputSchema: json.RawMessage(`{"type":"object","properties":{"text":{"type":"string","maxLength":100}},"required":["text"]}`),
	}
	readDocument = definition{
		Name: "read_document", Description: "Return a long document.",
		InputSchema: json.RawMessage(`{"type":"object","properties":{"shape":{"type":"string"}},"required":["shape"]}`),
	}
	writeDocument = definition{
		Name: "write_document", Description: "Accept a long document.",
		InputSchema: json.RawMessage(`{"type":"object","properties":{"text":{"type":"string"}},"required":["text"]}`),
	}
)

const (
	// gitHubTools is the size of the one catalogue that is a single server's.
	gitHubTools = 117
	// sampleSize tools repeat in a larger catalogue, so that its bytes are in proportion to its size.
	sampleSize = 1000
)

// loadTools returns size tools that every gateway can take as they are.
func loadTools(data string, size int) ([]definition, error) {
	pool, err := generatedTools(), error(nil)
	if data != "" && size == gitHubTools {
		pool, err = realTools(data, "github-mcp")
	} else if data != "" {
		pool, err = realTools(data, "mcp-large")
	}
	if err != nil {
		return nil, err
	}
	tools, distinct := []definition{echo, readDocument, writeDocument}, min(size, sampleSize)
	for i := len(tools); i < size; i++ {
		tool := pool[i%distinct*len(pool)/distinct]
		if i >= distinct {
			tool.Name = fmt.Sprintf("%.56s_%d", tool.Name, i)
		}
		tools = append(tools, tool)
	}
	return tools, nil
}

// realTools have their names and schemas fixed, as by toolcrib import.
func realTools(data, set string) ([]definition, error) {
	text, err := os.ReadFile(filepath.Join(data, set, "tools.json"))
	if err != nil {
		return nil, err
	}
	definitions, err := importer.Read(text)
	var tools []definition
	for _, tool := range importer.Convert(definitions, importer.Options{}).Tools {
		tools = append(tools, definition{
			Name: tool.ToolName(), Description: tool.Spec.Description,
			InputSchema: json.RawMessage(tool.Spec.InputSchemaJSON), Meta: origin{tool.Spec.Group},
		})
	}
	return tools, err
}

var (
	verbs    = strings.Fields("list create update delete search merge copy export approve watch")
	nouns    = strings.Fields("issue branch invoice ticket bucket volume secret webhook release comment")
	services = strings.Fields("billing storage tracker calendar mail payroll wiki registry monitor forum")
)

// subject returns one of sampleSize different things that a tool could do.
func subject(i int) (verb, noun, service string) { return verbs[i%10], nouns[i/10%10], services[i/100] }

// generatedTools take about 700 bytes each, as real ones do.
func generatedTools() []definition {
	tools := make([]definition, sampleSize)
	for i := range tools {
		verb, noun, service := subject(i)
		var properties []string
		for _, name := range []string{"owner", "project", "filter", "cursor", "note"} {
			properties = append(properties, fmt.Sprintf(`%q:{"type":"string","description":"The %s of the %s to %s, as the service spells it."}`, name, name, noun, verb))
		}
		tools[i] = definition{
			Name: service + "_" + verb + "_" + noun, Description: fmt.Sprintf("Will %s a %s in the %s service, and say what came of it.", verb, noun, service),
			InputSchema: json.RawMessage(`{"type":"object","properties":{` + strings.Join(properties, ",") + `}}`),
			Meta:        origin{service + "-" + noun},
		}
	}
	return tools
}

// maxQueryBytes leaves room for a suffix within the limit of discover_tools.
const maxQueryBytes = 480

// loadQueries returns distinct queries, shuffled so that any stretch of them is like any other.
func loadQueries(data string) (queries []string, err error) {
	if data == "" {
		for i := range sampleSize {
			verb, noun, service := subject(i)
			queries = append(queries, fmt.Sprintf("please %s my latest %s in %s", verb, noun, service))
		}
	} else if queries, err = realQueries(data); err != nil {
		return nil, err
	}
	slices.Sort(queries)
	queries = slices.DeleteFunc(slices.Compact(queries), func(query string) bool { return len(query) > maxQueryBytes })
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(queries), func(i, j int) { queries[i], queries[j] = queries[j], queries[i] })
	return queries, nil
}

func realQueries(data string) (queries []string, err error) {
	for _, set := range []string{"toole", "bfcl-live", "bfcl-multiple", "mcpproxy-golden"} {
		text, err := os.ReadFile(filepath.Join(data, set, "queries.jsonl"))
		if err != nil {
			return nil, err
		}
		labelled, err := eval.ParseQueries(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", set, err)
		}
		for _, query := range labelled {
			queries = append(queries, query.Text)
		}
	}
	return queries, nil
}

// unrepeated returns each query in turn, and then each again with the number of the round, so that no cache can answer.
func unrepeated(queries []string) func() string {
	var asked atomic.Int64
	return func() string {
		i := int(asked.Add(1) - 1)
		if round := i / len(queries); round > 0 {
			return fmt.Sprintf("%s %d", queries[i%len(queries)], round)
		}
		return queries[i]
	}
}

// encode is for values that cannot fail to encode.
func encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}
