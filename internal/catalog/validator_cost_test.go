package catalog

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
)

func TestASlowPatternFailsOnlyItsOwnCall(t *testing.T) {
	const pattern = `"^(?=a)(a|aa|a?)+$"`
	slow := `"` + strings.Repeat("a", 100) + `!"`
	for _, c := range []struct{ keywords, slow, valid string }{
		{`"properties":{"v":{"items":{"pattern":` + pattern + `}}}`, `{"v":[` + repeat(20_000, slow) + `]}`, `{"v":["aaa"]}`},
		{`"properties":{"v":{"not":{"pattern":` + pattern + `}}}`, `{"v":` + slow + `}`, `{"v":"b"}`},
		{`"properties":{"v":{"propertyNames":{"not":{"pattern":` + pattern + `}}}}`, `{"v":{` + slow + `:1}}`, `{"v":{"b":1}}`},
		{`"patternProperties":{` + pattern + `:{}}`, `{` + slow + `:1}`, `{"aaa":1}`},
	} {
		binder := argumentBinder(t, `{"type":"object",`+c.keywords+`}`, ArgumentRules{Lenient: true})
		_, err := binder.Bind([]byte(c.slow))
		wantError(t, c.keywords, err, "takes too long to match")
		if got := bindText(binder, c.valid); got != c.valid {
			t.Errorf("%s: the next call got %s", c.keywords, got)
		}
	}
}

// repeat joins n copies of a text with commas, numbering them at each @.
func repeat(n int, text string) string {
	copies := make([]string, n)
	for i := range copies {
		copies[i] = strings.ReplaceAll(text, "@", strconv.Itoa(i))
	}
	return strings.Join(copies, ",")
}

type costlyCall struct{ schema, value string }

func (c costlyCall) prepare(tb testing.TB) (*Binder, []byte) {
	return serverBinder(tb, `{"type":"object","properties":{"v":`+c.schema+`}}`, ArgumentRules{}), []byte(`{"v":` + c.value + `}`)
}

// costlyCalls multiply a part of the schema, of about n members, by a part of the value.
func costlyCalls(n int) map[string]costlyCall {
	list := func(item string) string { return "[" + repeat(30*n, item) + "]" }
	items := func(format string, parts ...any) string { return `{"items":` + fmt.Sprintf(format, parts...) + `}` }
	long := `"` + strings.Repeat("a", 1000*n) + `"`
	return map[string]costlyCall{
		"alternatives":    {items(`{"anyOf":[%s]}`, repeat(n, `{"type":"integer","minimum":@}`)), list(`"x"`)},
		"dependencies":    {items(`{"dependencies":{%s}}`, repeat(n, `"d@":["x"]`)), list(`{}`)},
		"dependent names": {items(`{"dependentRequired":{"d":[%s]}}`, repeat(n, `"r@"`)), "[" + repeat(15*n, `{"d":1}`) + "]"},
		"required":        {items(`{"required":[%s]}`, repeat(n, `"r@"`)), list(`{}`)},
		"enum":            {items(`{"enum":[%s]}`, repeat(n, `@`)), list(`-1`)},
		"propertyNames":   {`{"propertyNames":{"allOf":[` + repeat(n, `{"maxLength":0}`) + `]}}`, "{" + repeat(30*n, `"k@":1`) + "}"},
		"uniqueItems":     {`{"allOf":[` + repeat(n/30, `{"uniqueItems":true}`) + `]}`, "[1," + list(`@`) + "]"},
		"lengths":         {`{"allOf":[` + repeat(n, `{"minLength":1}`) + `]}`, long},
		"a large pattern": {`{"pattern":"` + strings.Repeat(`.{1000}`, 1+n/100) + `b"}`, long},
		"deep errors":     {`{"type":"array","items":{"$ref":"#/properties/v"}}`, strings.Repeat("[", 120) + list(`true`) + strings.Repeat("]", 120)},
		"a long key":      {`{"additionalProperties":{"items":{"type":"integer"}}}`, `{` + long + `:` + list(`"1"`) + `}`},
	}
}

func TestCostlyArgumentsAreRefusedBeforeValidation(t *testing.T) {
	for name, c := range costlyCalls(3000) {
		binder, arguments := c.prepare(t)
		_, err := binder.Bind(arguments)
		wantError(t, name, err, "too large or too deeply nested")
	}
}

func TestManySlipsAreCorrected(t *testing.T) {
	binder, arguments := costlyCall{`{"additionalProperties":{"type":"integer"}}`, "{" + repeat(30_000, `"k@":"@"`) + "}"}.prepare(t)
	if got := bindText(binder, string(arguments)); got != `{"v":{`+repeat(30_000, `"k@":@`)+`}}` {
		t.Errorf("got %.200s", got)
	}
}

func TestQuotedJSONCountsTowardsTheLimitOnValues(t *testing.T) {
	binder, arguments := costlyCall{`{"items":{"type":"array"}}`, "[" + repeat(20, `"[`+repeat(50_000, "1")+`]"`) + "]"}.prepare(t)
	_, err := binder.Bind(arguments)
	wantError(t, "a million values", err, "must be of type array")
}

// BenchmarkCostlyArguments shows the time and memory on both sides of the limit.
func BenchmarkCostlyArguments(b *testing.B) {
	for _, n := range []int{70, 130, 300, 1000, 3000} {
		for name, c := range costlyCalls(n) {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				binder, arguments := c.prepare(b)
				b.ReportAllocs()
				for b.Loop() {
					_, _ = binder.Bind(arguments)
				}
			})
		}
	}
}
