package call

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/internal/testkit"
)

func TestAnyReplyArrivesWholeOrNotAtAll(t *testing.T) {
	text := rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) })
	block := rapid.OneOf(rapid.Just(image), rapid.Map(rapid.String(), serversText), rapid.Custom(func(t *rapid.T) Block {
		return Block{Kind: Stdout, Output: Output{text.Draw(t, "head"), rapid.Int64Min(0).Draw(t, "omitted"), text.Draw(t, "tail")}}
	}))
	testkit.Check(t, func(t *rapid.T) {
		want := Result{Status: Failed, Content: rapid.SliceOf(block).Draw(t, "blocks"), Structured: []byte(`{"a":1.0}`), Notes: []string{"a\nb"}}
		var reply bytes.Buffer
		_ = WriteEvent(&reply, Event{Message: "half\nway"})
		reply.Write(bytes.Join(EncodeResult(want), nil))
		if _, err := ReadReply(bytes.NewReader(reply.Bytes()[:rapid.IntRange(0, reply.Len()-1).Draw(t, "cut")]), NoEvents); err == nil {
			t.Fatal("a part of a reply passed for a result")
		}
		var heard Event
		got, err := ReadReply(&reply, func(e Event) { heard = e })
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.AcyclicTransformer("sent", asSent)); diff != "" || err != nil || heard.Message != "half\nway" {
			t.Fatal(diff, err, heard)
		}
	})
}

// asSent drops the text that reading a server's block has decoded.
func asSent(b Block) Block {
	if b.JSON != nil {
		b.Head = ""
	}
	return b
}

func TestABlockCannotBreakOutOfItsMessage(t *testing.T) {
	for _, raw := range []string{`{}]},"id":7}`, "{\n}", `{} {}`, `{"type":"text","text":"a"}]},"id":{"":"b"}`, `{"type":"text","text":"a\"}`} {
		for tokens := range 2 {
			reply := bytes.Join(EncodeResult(Result{Status: OK, Tokens: tokens, Content: []Block{{Kind: Text, JSON: []byte(raw)}}}), nil)
			if _, err := ReadReply(bytes.NewReader(reply), NoEvents); err == nil {
				t.Errorf("%q passed", raw)
			}
		}
	}
}

func TestACallWithAFieldFromANewerGatewayIsRefused(t *testing.T) {
	if _, err := DecodeInvocation([]byte(`{"tool":"ls","dryRun":true}`)); err == nil || !strings.Contains(err.Error(), "dryRun") {
		t.Errorf("got %v", err)
	}
}

func FuzzReadReply(f *testing.F) {
	f.Add(bytes.Join(EncodeResult(printed(OK, "out", "err")), nil))
	f.Add([]byte(`{"event":{}}` + "\n" + `{"error":{"code":"internal"}}` + "\n"))
	f.Fuzz(func(t *testing.T, reply []byte) {
		result, err := ReadReply(bytes.NewReader(reply), NoEvents)
		if _, refused := errors.AsType[*Error](err); err != nil && !refused {
			return
		}
		if text, _ := result.Text(200); EstimateTokens(text) > 200 {
			t.Errorf("%q does not fit", text)
		}
	})
}
