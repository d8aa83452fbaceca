package main

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"sync"
)

// shape is a result of about 1 MB that readDocument can return.
type shape struct {
	// name is readDocument's argument, and ends the names of its rows.
	name string
	// content is made on first use, as each executor is also a process of this program.
	content func() (blocks []block, structured any)
}

var shapes = []shape{
	{"1MB-result", func() ([]block, any) { return []block{{Type: "text", Text: largeResult()}}, nil }},
	// MCP has a server repeat its structured content as text.
	{"1MB-structured", func() ([]block, any) {
		list := records(recordsPerMB / 2)
		return []block{{Type: "text", Text: string(encode(list))}}, list
	}},
	{"10000-blocks", func() (blocks []block, _ any) {
		for i := range 10_000 {
			blocks = append(blocks, block{Type: "text", Text: logLine(i)})
		}
		return blocks, nil
	}},
	{"1MB-image", func() ([]block, any) {
		return []block{{Type: "image", MimeType: "image/png", Data: base64.StdEncoding.EncodeToString(noise(750_000))}}, nil
	}},
}

func (s shape) arguments() string { return fmt.Sprintf(`{"shape":%q}`, s.name) }

// passedWhole returns a task whose result must be the shape, unchanged.
func (s shape) passedWhole() task {
	want := sync.OnceValue(func() result { return newResult(s.content()) })
	return checked(readDocument.Name, s.arguments(), func(got result) bool {
		// A gateway may add a text or a structure to a result that had none.
		w := want()
		return got.image == w.image && got.text == cmp.Or(w.text, got.text) && got.structured == cmp.Or(w.structured, got.structured)
	})
}

// record has its fields in sorted order, as a result's structure does.
type record struct {
	Closed bool     `json:"closed"`
	ID     int      `json:"id"`
	Labels []string `json:"labels"`
	Title  string   `json:"title"`
}

type recordList struct {
	Items []record `json:"items"`
}

const recordsPerMB = 8000

func records(count int) (list recordList) {
	for i := range count {
		verb, noun, service := subject(i % sampleSize)
		list.Items = append(list.Items, record{Closed: i%3 == 0, ID: i, Labels: []string{noun, service}, Title: recordTitle(i) + " asks the team to " + verb + ` a "` + noun + `"`})
	}
	return list
}

func recordTitle(i int) string { return fmt.Sprintf("Request no. %06d", i) }

// logLine takes logLineBytes with its newline.
func logLine(i int) string {
	verb, noun, service := subject(i % sampleSize)
	return fmt.Sprintf("%-*s", logLineBytes-1, fmt.Sprintf(`step %06d: %s could %s the "%s"`, i, service, verb, noun))
}

const logLineBytes = 64

func logOf(lines int) (text []byte) {
	for i := range lines {
		text = append(append(text, logLine(i)...), '\n')
	}
	return text
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // It never fails.
	return data
}

// openAPIDocument describes an API with so many operations, whose bodies refer to shared schemas.
func openAPIDocument(operations int) []byte {
	text := []byte(`{"openapi":"3.0.3","info":{"title":"mock","version":"1"},"components":{"schemas":{"Owner":` + string(echo.InputSchema))
	tools := generatedTools()
	for _, tool := range tools[:min(operations, len(tools))] {
		text = fmt.Appendf(text, `,%q:{"allOf":[%s,{"$ref":"#/components/schemas/Owner"}]}`, tool.Name, tool.InputSchema)
	}
	text = append(text, `}},"paths":{`...)
	for i := range operations {
		tool := tools[i%len(tools)]
		text = fmt.Appendf(text, `"/v%d/%s/{id}":{"post":{"operationId":"%[2]s_%[1]d","summary":%[3]q,"tags":[%[4]q],`+
			`"parameters":[{"name":"id","in":"path","required":true,"schema":{"type":"integer"}}],"responses":{"200":{"description":"Done."}},`+
			`"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/%[2]s"}}}}}},`, i, tool.Name, tool.Description, tool.Meta.Server)
	}
	return append(text[:len(text)-1], "}}"...)
}
