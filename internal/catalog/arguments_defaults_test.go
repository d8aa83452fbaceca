package catalog

import (
	"strings"
	"testing"
)

func effective(t *testing.T, binder *Binder, given string) (string, error) {
	t.Helper()
	bound, err := binder.Bind([]byte(given))
	if err != nil {
		t.Fatal(err)
	}
	sent := string(bound.Arguments.Marshal())
	arguments, err := binder.Effective(bound)
	if string(bound.Arguments.Marshal()) != sent {
		t.Errorf("the tool would get %s", bound.Arguments.Marshal())
	}
	return string(arguments.Marshal()), err
}

func TestEffectiveArgumentsHaveNestedDefaults(t *testing.T) {
	const (
		forced = `{"type":"object","properties":{"force":{"default":true},"name":{"pattern":"^\\w+$"}}}`
		tagged = `{"properties":{"is":{"const":"a"},"n":{"default":1}}},{"properties":{"is":{"const":"b"},"n":{"default":2}}}`
	)
	for _, c := range []struct{ property, given, want string }{
		{forced, `{}`, `{"force":true}`},
		{forced, `{"force":false}`, `{"force":false}`},
		{forced, `{"force":null}`, `{"force":null}`},
		{`{"anyOf":[{"$ref":"#/$defs/forced"},{"type":"null"}]}`, `{}`, `{"force":true}`},
		{`{"anyOf":[{"$ref":"#/$defs/forced"},{"type":"null"}]}`, `{"name":"café"}`, `{"name":"café","force":true}`},
		{`{"prefixItems":[{}],"items":{"allOf":[` + forced + `]}}`, `[{},{}]`, `[{},{"force":true}]`},
		{`{"additionalProperties":` + forced + `}`, `{"a":{}}`, `{"a":{"force":true}}`},
		{`{"properties":{"inner":` + forced + `}}`, `{}`, `{}`},
		{`{"properties":{"inner":{"$ref":"#/$defs/forced","default":{}}}}`, `{}`, `{"inner":{"force":true}}`},
		{`{"properties":{"again":{"$ref":"#/properties/o","default":{}}}}`, `{}`, `{"again":{}}`},
		{`{"oneOf":[` + tagged + `]}`, `{"is":"b"}`, `{"is":"b","n":2}`},
		{`{"anyOf":[` + tagged + `]}`, `{}`, `{}`},
		{`{"if":{"required":["a"]},"then":{},"else":` + forced + `}`, `{}`, `{"force":true}`},
		{`{"if":{"required":["a"]},"then":{},"else":` + forced + `}`, `{"a":1}`, `{"a":1}`},
	} {
		binder := serverBinder(t, `{"type":"object","properties":{"o":`+c.property+`},"$defs":{"forced":`+forced+`}}`, ArgumentRules{})
		if got, err := effective(t, binder, `{"o":`+c.given+`}`); got != `{"o":`+c.want+`}` || err != nil {
			t.Errorf("%s with %s: got %s and %v, want %s", c.property, c.given, got, err, c.want)
		}
	}
	if got, _ := effective(t, serverBinder(t, `{"type":"object","oneOf":[`+tagged+`]}`, ArgumentRules{}), `{"is":"b"}`); got != `{"is":"b","n":2}` {
		t.Errorf("with alternatives at the top, got %s", got)
	}
}

func TestDefaultsCannotMultiplyACall(t *testing.T) {
	binder := serverBinder(t, `{"type":"object","properties":{"l":{"items":{"properties":{"text":{"default":"`+strings.Repeat("x", 10_000)+`"}}}}}}`, ArgumentRules{})
	if got, err := effective(t, binder, `{"l":[{}`+strings.Repeat(",{}", 5000)+`]}`); err == nil || len(got) > 1<<20 {
		t.Errorf("got %d bytes, and %v", len(got), err)
	}
}

func TestWhatARequestLeavesOutTakesItsDefault(t *testing.T) {
	const form = `"contentType":"application/x-www-form-urlencoded",`
	for _, c := range []struct{ request, given, want string }{
		{`{"query":{"a":"$(args.a)"}}`, `null`, `"live"`},
		{`{"query":{"a":"$(args.a)"},"omitDefaults":true}`, `[]`, `"live"`},
		{`{"query":{"a":"$(args.a)"}}`, `{"in":null}`, `{"in":1}`},
		{`{"query":{"a":"$(args.a|json)"}}`, `null`, `"live"`},
		{`{"query":{"a":"$(args.a|json)"}}`, `[]`, `[]`},
		{`{"headers":{"A":"$(args.a)"}}`, `null`, `"live"`},
		{`{` + form + `"body":{"a":"$(args.a)"}}`, `null`, `"live"`},
		{`{"body":{"a":"$(args.a)"}}`, `null`, `null`},
		{`{"body":"$(args|json)"}`, `{"in":null}`, `{"in":null}`},
	} {
		d := requestTool(t, c.request)
		d.InputSchema = []byte(`{"type":"object","properties":{"a":{"default":"live","properties":{"in":{"default":1}}}}}`)
		binder, err := d.Binder()
		if err != nil {
			t.Fatal(err)
		}
		if got, err := effective(t, binder, `{"a":`+c.given+`}`); got != `{"a":`+c.want+`}` || err != nil {
			t.Errorf("%s with %s: got %s and %v, want %s", c.request, c.given, got, err, c.want)
		}
	}
}
