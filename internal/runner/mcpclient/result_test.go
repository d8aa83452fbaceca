package mcpclient

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolcrib/toolcrib/internal/call"
)

// resultOver returns what a call gives when a server, over either transport, answers with this result.
func resultOver(t *testing.T, transport, result string) (Result, error) {
	tool := Call{Name: "x", MaxBytes: 16 << 20}
	if transport == "stdio" {
		return must(t)(scripted(t, "2025-06-18", answerWith(result))).CallTool(t.Context(), tool)
	}
	client, setFault := intercepted(t)
	setFault(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"jsonrpc":"2.0","id":`+string(readRequest(r).ID)+`,"result":`+result+`}`)
	})
	return client.CallTool(t.Context(), tool)
}

func blocksOf(result Result) (blocks []string) {
	for _, block := range result.Content {
		blocks = append(blocks, fmt.Sprintf("%s %s", block.Kind, block.JSON))
	}
	return blocks
}

func TestBlocksArePassedOnInOrderAsTheyWereWritten(t *testing.T) {
	var written, want []string
	for _, block := range []call.Block{
		{Kind: call.Image, JSON: []byte(`{"mimeType":"image/png","data":"AA==","type":"image"}`)},
		{Kind: call.Text, JSON: []byte(`{"text": "\u00e9 <b>\n", "type": "text", "_meta": {"n": 9007199254740993, "f": 1.0}}`)},
		{Kind: call.Audio, JSON: []byte(`{"type":"audio","data":"","mimeType":"audio/wav","annotations":null}`)},
		{Kind: call.Resource, JSON: []byte(`{"type":"resource","resource":{"uri":"a:b","blob":"AA=="}}`)},
		{Kind: call.ResourceLink, JSON: []byte(`{"type":"resource_link","uri":"a:b","name":"b","new":[]}`)},
	} {
		written, want = append(written, string(block.JSON)), append(want, fmt.Sprintf("%s %s", block.Kind, block.JSON))
	}
	for _, transport := range []string{"stdio", "HTTP"} {
		result, err := resultOver(t, transport, `{"content": [ `+strings.Join(written, " , ")+` ],"structuredContent":null}`)
		if err != nil || !slices.Equal(blocksOf(result), want) || result.Structured != nil || result.Dropped != 0 {
			t.Errorf("%s: got %q, %+v and %v", transport, blocksOf(result), result, err)
		}
	}
}

func TestAMalformedBlockIsDroppedAndCounted(t *testing.T) {
	const kept = `{"type":"text","text":"kept"}`
	for _, block := range []string{
		`7`, `null`, `[{}]`, `{}`, `{"type":7}`, `{"type":"json","json":{}}`, `{"type":"stdout","text":"a"}`,
		`{"type":"text"}`, `{"type":"text","text":{}}`, `{"type":"text","Text":"a"}`, `{"type":"text","text":"a","annotations":"b"}`,
		`{"type":"image","data":"AA=="}`, `{"type":"audio","mimeType":"a/b"}`, `{"type":"resource_link","uri":"a:b"}`,
		`{"type":"resource","resource":"a:b"}`, `{"type":"resource","resource":{"uri":"a:b"}}`,
	} {
		result, err := resultOver(t, "stdio", `{"content":[`+block+`,`+kept+`]}`)
		if err != nil || !slices.Equal(blocksOf(result), []string{"text " + kept}) || result.Dropped != 1 {
			t.Errorf("%s: got %q, %d dropped and %v", block, blocksOf(result), result.Dropped, err)
		}
	}
}

func TestAResultIsValidUTF8OnOneLine(t *testing.T) {
	for value, want := range map[string]string{
		"[1.0,\r\n\"a\\n\"\n]": `[1.0,"a\n"]`,
		"[1.0,\"a\xffb\"]":     "[1.0,\"a\uFFFDb\"]",
		`[1.0,"half \ud83d"]`:  "[1.0,\"half \uFFFD\"]",
	} {
		result, err := resultOver(t, "HTTP", `{"content":[{"type":"text","text":"","v":`+value+`}],"structuredContent":`+value+`}`)
		if err != nil || string(result.Structured) != want || !slices.Equal(blocksOf(result), []string{`text {"type":"text","text":"","v":` + want + `}`}) {
			t.Errorf("%q: got %q, %q and %v", value, blocksOf(result), result.Structured, err)
		}
	}
}

func TestMillionsOfItemsAreRefusedInBoundedMemory(t *testing.T) {
	items := func(count int) string { return "[" + strings.Repeat("7,", count-1) + "7]" }
	if result, err := resultOver(t, "stdio", `{"content":`+items(maxItems)+`}`); err != nil || result.Dropped != maxItems {
		t.Errorf("at the limit: %d were dropped, and %v", result.Dropped, err)
	}
	flood := items(7_000_000)
	for _, transport := range []string{"stdio", "HTTP"} {
		for _, member := range []string{"content", "tools"} {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := resultOver(t, transport, `{"`+member+`":`+flood+`}`)
			runtime.ReadMemStats(&after)
			// This counts the server's copies too, and what has been freed.
			if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; !errors.Is(err, errTooManyItems) || allocated > 256 {
				t.Errorf("%s over %s: got %v after allocating %d MiB", member, transport, err, allocated)
			}
		}
	}
	if _, err := decodeMessages([]byte(strings.ReplaceAll(items(maxItems+1), "7", "{}"))); !errors.Is(err, errTooManyItems) {
		t.Errorf("a batch gave %v", err)
	}
}

func FuzzResult(f *testing.F) {
	f.Add("{\"content\":[7, {\"type\":\"text\",\n\"text\":\"\xff\\ud800\"}],\"structuredContent\":{\"a\":\r1}}")
	f.Add(`{"content":[{"type":"resource","resource":{"uri":"","text":""}}],"content":null}`)
	f.Fuzz(func(t *testing.T, result string) {
		messages, _ := decodeMessages([]byte(`{"result":` + result + `}`))
		if len(messages) == 0 || messages[0].Result == nil {
			return
		}
		for _, block := range messages[0].Result.Content.blocks {
			if value := jsontext.Value(block.JSON); !value.IsValid(allowDuplicates) || value[0] != '{' || strings.ContainsAny(string(value), "\r\n") {
				t.Fatalf("got the block %q", value)
			}
		}
	})
}
