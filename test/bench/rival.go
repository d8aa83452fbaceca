package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
)

// rival is another gateway or runner, as the file of -rivals describes it.
// Toolcrib's own gateway is described in the same way.
type rival struct {
	Name string `json:"name"`
	// PID, if set, leads the processes whose memory is reported.
	PID int `json:"pid"`

	// URL is a gateway's MCP endpoint. It is timed at whichever of Search, Call and Lists are set.
	URL    string   `json:"url"`
	Search template `json:"search"`
	Call   template `json:"call"`
	// Headers go with each request, such as a bearer token for it to check.
	Headers map[string]string `json:"headers"`
	// Lists says that tools/list has every tool.
	Lists bool `json:"lists"`

	// Executor is the command line of a runner's executor.
	Executor []string `json:"executor"`
}

func (r rival) header() http.Header {
	header := http.Header{}
	for name, value := range r.Headers {
		header.Set(name, value)
	}
	return header
}

// template is the params of tools/call, in which "$query" and "$arguments"
// stand for whole values, and $tool for part of a string.
type template struct{ json.RawMessage }

func (t template) isSet() bool { return t.RawMessage != nil }

func (t template) search(query string) string {
	return strings.Replace(string(t.RawMessage), `"$query"`, string(encode(query)), 1)
}

func (t template) call(tool, arguments string) string {
	return strings.Replace(strings.Replace(string(t.RawMessage), "$tool", tool, 1), `"$arguments"`, arguments, 1)
}

var (
	directCall       = template{[]byte(`{"name":"$tool","arguments":"$arguments"}`)}
	callWithProgress = template{[]byte(`{"name":"$tool","arguments":"$arguments","_meta":{"progressToken":1}}`)}
	discoverTools    = template{[]byte(`{"name":"discover_tools","arguments":{"query":"$query","limit":5}}`)}
)

func readRivals(path string) (rivals []rival, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&rivals); err != nil {
		return nil, err
	}
	for _, r := range rivals {
		if r.Name == "" || (r.URL == "") == (len(r.Executor) == 0) {
			return nil, fmt.Errorf("rival %q needs a name, and either a url or an executor", r.Name)
		}
	}
	return rivals, nil
}
