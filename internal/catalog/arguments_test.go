package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

const argumentSchema = `{"type":"object","$defs":{"count":{"type":"integer","minimum":1,"maximum":50}},"properties":{
	"query":{"type":"string","maxLength":20},
	"limit":{"$ref":"#/$defs/count"},
	"sort":{"type":"string","enum":["new","old"],"default":"new"},
	"broken":{"type":"integer","default":"ten"},
	"nothing":{"type":"string","default":null},
	"ratio":{"type":"number"},
	"exact":{"type":"boolean"},
	"tags":{"type":"array","items":{"type":"integer"}},
	"filter":{"type":"object","properties":{"depth":{"type":"integer"},"id":{"type":"string","pattern":"^[a-f]+$"}},"required":["depth"]},
	"cursor":{"anyOf":[{"type":"integer"},{"type":"null"}]},
	"either":{"type":["string","integer"]},
	"loose":{"anyOf":[{"type":"integer"},{"enum":["7"]}]},
	"any":{},
	"page[size]":{"type":"integer"}}}`

func argumentBinder(t testing.TB, inputSchema string, rules ArgumentRules) *Binder {
	t.Helper()
	binder, err := Definition{Tool: Tool{InputSchema: []byte(inputSchema)}, Arguments: rules}.Binder()
	if err != nil {
		t.Fatal(err)
	}
	return binder
}

func TestArgumentsAreCompletedAndCorrected(t *testing.T) {
	binder := argumentBinder(t, argumentSchema, ArgumentRules{})
	for given, want := range map[string]string{
		``:     ``,
		`null`: ``,
		`{"ratio":0.10,"any":{"z":9007199254740993,"a":1E5}}`: `"ratio":0.10,"any":{"z":9007199254740993,"a":1E5},`,
		`{"limit":" 5","exact":"True","ratio":"1.50"}`:        `"limit":5,"exact":true,"ratio":1.50,`,
		`{"limit":5.0,"ratio":5.0,"query":123}`:               `"limit":5,"ratio":5.0,"query":"123",`,
		`{"tags":"[1, \"2\"]","filter":"{\"depth\":\"3\"}"}`:  `"tags":[1,2],"filter":{"depth":3},`,
		`{"query":null,"sort":null,"cursor":null,"any":null}`: `"cursor":null,"any":null,`,
		`{"cursor":"5","either":"5","loose":"7","any":"5"}`:   `"cursor":5,"either":"5","loose":"7","any":"5",`,
		`{"query":"[1]"}`: `"query":"[1]",`,
		`{"page_size":2}`: `"page[size]":2,`,
		`{"limit":"","sort":"","ratio":"null","tags":"","exact":"null"}`: ``,
		`{"query":"","any":"null","cursor":"null"}`:                      `"query":"","any":"null","cursor":null,`,
		`{"cursor":"","filter":{"depth":1,"id":null}}`:                   `"filter":{"depth":1},`,
		`{"tags":"7"}`: `"tags":[7],`,
		`{"tags":7.0}`: `"tags":[7],`,
	} {
		bound, err := binder.Bind([]byte(given))
		if err != nil {
			t.Errorf("%s: %v", given, err)
		} else if got, want := string(bound.Arguments.Marshal()), "{"+want+`"sort":"new"}`; got != want {
			t.Errorf("%s: got %s, want %s", given, got, want)
		}
	}
}

func TestErrorsSayWhatToChange(t *testing.T) {
	binder := argumentBinder(t, argumentSchema, ArgumentRules{})
	for given, want := range map[string]string{
		`[1]`:                               "as a JSON object",
		`{"limit":1,"limit":2}`:             "appears twice",
		`{"qeury":"x"}`:                     `unknown arguments: "qeury". The parameters are: any, broken,`,
		`{"page_size":1,"page[size]":2}`:    `unknown arguments: "page_size"`,
		`{"limit":"many"}`:                  `"limit" must be of type integer, not string`,
		`{"limit":"1.5"}`:                   `"limit" must be of type integer, not number`,
		`{"limit":51,"sort":"up"}`:          `"limit" must be at most 50; "sort" must be one of "new", "old".`,
		`{"tags":[1,"x"]}`:                  `"tags[1]" must be of type integer`,
		`{"tags":"1 2"}`:                    `"tags" must be of type array`,
		`{"tags":"[1"}`:                     `"tags" must be of type array`,
		`{"tags":[1,null]}`:                 `"tags[1]" must be of type integer, not null`,
		`{"filter":{"depth":""}}`:           `"filter.depth" is required`,
		`{"tags":"1,2"}`:                    `"tags" must be of type array`,
		`{"filter":{"id":"xyz"}}`:           `"filter.depth" is required; "filter.id" must match the pattern ^[a-f]+$`,
		`{"cursor":true}`:                   `"cursor" must be of type integer, not boolean, or else "cursor" must be of type null`,
		`{"ratio":1e999999999}`:             "out of range",
		`{"query":"123456789012345678901"}`: "at most 20 characters, not 21",
		`{"any":` + "[" + strings.Repeat("1,", maxValues) + `1]}`: "more than 100000 values",
	} {
		_, err := binder.Bind([]byte(given))
		wantError(t, given, err, want)
	}
}

func TestErrorsStayShortWhateverTheArguments(t *testing.T) {
	binder := argumentBinder(t, argumentSchema, ArgumentRules{})
	long := strings.Repeat("z", 100_000)
	for _, given := range []string{
		`{"` + long + `":1}`, `{"filter":{"depth":1,"id":"` + long + `"}}`, `{"tags":[` + strings.Repeat(`"x",`, 20_000) + `1]}`,
	} {
		if _, err := binder.Bind([]byte(given)); err == nil || len(err.Error()) > 1000 {
			t.Errorf("%.30s: got the error %.1100v", given, err)
		}
	}
}

func TestUnknownArguments(t *testing.T) {
	bound, err := argumentBinder(t, `{"type":"object","properties":{"a":{}}}`, ArgumentRules{Lenient: true}).Bind([]byte(`{"a":1,"b":2}`))
	if err != nil || string(bound.Arguments.Marshal()) != `{"a":1}` || !strings.Contains(bound.Notes[0], `Ignored the unknown arguments: "b"`) {
		t.Errorf("lenient: got %+v and %v", bound, err)
	}
	for _, inviting := range []string{
		`{"type":"object","additionalProperties":true}`,
		`{"type":"object","additionalProperties":{"type":"integer"}}`,
		`{"type":"object","patternProperties":{"^b":{}}}`,
		`{"type":"object","oneOf":[{"properties":{"b":{}},"required":["b"]},{"required":["c"]}]}`,
	} {
		_, err := argumentBinder(t, inviting, ArgumentRules{}).Bind([]byte(`{"b":2}`))
		wantError(t, inviting, err, "")
	}
}

func TestFixedValuesCannotBeSetOrLearnt(t *testing.T) {
	const open = `{"type":"object","additionalProperties":true,"required":["owner"],"properties":{"owner":{"type":"string"},"repo":{"type":"string"}},
		"if":{"required":["repo"]},"then":{"properties":{"owner":{"enum":["x"],"pattern":"^x"}}}}`
	fixed := map[string]json.RawMessage{"owner": []byte(`"hush"`), "undeclared": []byte(`1`)}
	strict, lenient := argumentBinder(t, open, ArgumentRules{Fixed: fixed}), argumentBinder(t, open, ArgumentRules{Fixed: fixed, Lenient: true})
	for _, given := range []string{`{"owner":"evil"}`, `{"Owner":"evil"}`, `{"undeclared":2}`} {
		_, err := strict.Bind([]byte(given))
		wantError(t, given, err, "The parameters are: repo.")
		bound, err := lenient.Bind([]byte(given))
		if err != nil || string(bound.Arguments.Marshal()) != `{"owner":"hush","undeclared":1}` {
			t.Errorf("%s: got %s and %v", given, bound.Arguments.Marshal(), err)
		}
	}
	_, err := strict.Bind([]byte(`{"repo":"r"}`))
	if want := "The arguments are invalid: " + fixedValueProblem + "."; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestArgumentsThatWouldTakeAgesToValidateAreRefused(t *testing.T) {
	const branch = `{"type":"object","properties":{"kind":{"const":%q},"inner":{"$ref":"#/$defs/node"}}}`
	union := fmt.Sprintf(`{"type":"object","properties":{"inner":{"$ref":"#/$defs/node"}},"$defs":{"node":{"oneOf":[`+branch+`,`+branch+`]}}}`, "a", "b")
	nested := func(depth int) []byte {
		return []byte(`{"inner":` + strings.Repeat(`{"kind":"b","inner":`, depth) + `{"kind":"a"}` + strings.Repeat("}", depth+1))
	}
	_, err := argumentBinder(t, union, ArgumentRules{}).Bind(nested(8))
	wantError(t, "8 levels", err, "")
	_, err = argumentBinder(t, union, ArgumentRules{}).Bind(nested(60))
	wantError(t, "60 levels", err, "too deeply nested")
	_, err = argumentBinder(t, argumentSchema, ArgumentRules{}).Bind([]byte(`{"any":"` + strings.Repeat(`\",`, 2*maxValues) + `","tags":[` + strings.Repeat("1,", maxValues-5) + `1]}`))
	wantError(t, "a long text and a long list", err, "")
}

// With no "type" on its objects, each level of this union doubles the validator's work.
const untypedUnion = `"$defs":{"u":{"oneOf":[{"type":"null"},{"properties":{"u":{"$ref":"#/$defs/u"}}},{"properties":{"u":{"$ref":"#/$defs/u"}}}]}}`

var sixtyLevels = strings.Repeat(`{"u":`, 60) + "{}" + strings.Repeat("}", 60)

func TestNoValueReachesTheValidatorUnmeasured(t *testing.T) {
	inputSchema := `{"type":"object","properties":{"u":{"$ref":"#/$defs/u","default":` + sixtyLevels + `}},` + untypedUnion + `}`
	binder := argumentBinder(t, inputSchema, ArgumentRules{})
	if bound, err := binder.Bind(nil); err != nil || len(bound.Arguments.Members) > 0 {
		t.Errorf("a default: got %+v, %v", bound, err)
	}
	_, err := binder.Bind([]byte(sixtyLevels))
	wantError(t, "arguments", err, "too deeply nested")
	wantError(t, "a fixed value", checkFixed([]byte(inputSchema), map[string]json.RawMessage{"u": []byte(sixtyLevels)}), "the value of u")
}

func TestAValidatorTellsARefusalFromAValueItCannotCheck(t *testing.T) {
	validator, err := NewValidator([]byte(`{"type":"object","properties":{"n":{"type":"integer"},"u":{"$ref":"#/$defs/u"}},` + untypedUnion + `}`))
	if err != nil {
		t.Fatal(err)
	}
	for given, want := range map[string]string{`{"n":1}`: "", `{"n":"1"}`: "want integer", `{"n":1e999}`: "out of range", `{`: "not valid JSON", sixtyLevels: "too deeply nested"} {
		err := validator.Validate([]byte(given))
		wantError(t, given, err, want)
		if _, refused := errors.AsType[*jsonschema.ValidationError](err); refused != (want == "want integer") {
			t.Errorf("%s: got %T", given, err)
		}
	}
}

// TestPublishedToolsAskOnlyForWhatIsMissing shows that no default of theirs makes a call fail.
func TestPublishedToolsAskOnlyForWhatIsMissing(t *testing.T) {
	data := testkit.Data(t, "mcp-large", "tools.json")
	var list struct{ Tools []Tool }
	if err := json.Unmarshal(data, &list); err != nil || len(list.Tools) == 0 {
		t.Fatalf("got %d tools and %v", len(list.Tools), err)
	}
	for _, tool := range list.Tools {
		if schema.Check(tool.InputSchema) != nil {
			continue
		}
		_, err := argumentBinder(t, string(tool.InputSchema), ArgumentRules{}).Bind(nil)
		if err != nil && strings.Count(err.Error(), " is required") <= strings.Count(err.Error(), "; ") {
			t.Errorf("%s: %v", tool.Name, err)
		}
	}
}

func TestJSONIsTheCallersBytesUnlessSomethingChanged(t *testing.T) {
	const spelt = "{ \"query\" : \"\\u00e9\\ud83d\",\n\"ratio\": 5.0 }"
	raw := []byte(spelt)
	server := serverBinder(t, argumentSchema, ArgumentRules{})
	if bound, err := server.Bind(raw); err != nil || &bound.JSON()[0] != &raw[0] || string(bound.JSON()) != spelt {
		t.Errorf("got %+v and %v", bound, err)
	}
	fixed := ArgumentRules{Fixed: map[string]json.RawMessage{"limit": []byte("1")}}
	for _, c := range []struct {
		binder      *Binder
		given, want string
	}{
		{server, `null`, `{}`},
		{server, `{"limit": 5.0}`, `{"limit":5}`},
		{server, `{"limit": "5"}`, `{"limit":5}`},
		{server, `{"page_size": 5}`, `{"page[size]":5}`},
		{serverBinder(t, argumentSchema, fixed), `{ }`, `{"limit":1}`},
		{argumentBinder(t, argumentSchema, ArgumentRules{}), `{ }`, `{"sort":"new"}`},
		{argumentBinder(t, argumentSchema, ArgumentRules{Lenient: true}), `{"typo": 1}`, `{"sort":"new"}`},
	} {
		if got := bindText(c.binder, c.given); got != c.want {
			t.Errorf("%s: got %s, want %s", c.given, got, c.want)
		}
	}
}

// FuzzBind checks that what Bind accepts needs no more correcting.
func FuzzBind(f *testing.F) {
	f.Add(`{"limit":"5","tags":"[1]","filter":{"depth":1.0},"cursor":null,"page_size":1e1}`)
	binder := argumentBinder(f, argumentSchema, ArgumentRules{Lenient: true})
	f.Fuzz(func(t *testing.T, given string) {
		bound, err := binder.Bind([]byte(given))
		if err != nil {
			return
		}
		once := bound.Arguments.Marshal()
		if passed, err := schema.Parse(bound.JSON()); err != nil || !passed.Equal(bound.Arguments) {
			t.Fatalf("%s is passed on as %s", once, bound.JSON())
		}
		again, err := binder.Bind(once)
		if err != nil || string(again.Arguments.Marshal()) != string(once) || len(again.Notes) > 0 {
			t.Fatalf("%s became %+v, with %v", once, again, err)
		}
	})
}
