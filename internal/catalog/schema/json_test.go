package schema

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

func mustParse(t *testing.T, text string) *Node {
	t.Helper()
	n, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestMarshalKeepsOrderDigitsAndText(t *testing.T) {
	n := mustParse(t, "{ \"z\": [1.50, 12345678901234567890, -1e3, null],\r\n\t"+`"a": "<\u00e9>\n\"\u0001\/", "m": {"t": true} }`)
	if got, want := string(n.Marshal()), `{"z":[1.50,12345678901234567890,-1e3,null],"a":"<é>\n\"\u0001/","m":{"t":true}}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		``:                         "not valid JSON",
		`{"a":[1}`:                 `at the end of "{\"a\":[1}"`,
		`{"a":1,}`:                 "not valid JSON",
		`{1:1}`:                    "not valid JSON",
		`[1,`:                      "unexpected EOF",
		`{"a":1} x`:                "not valid JSON",
		"\"\xff\"":                 "not UTF-8",
		`{"o":{"a":1,"\u0061":2}}`: `"a" appears twice`,
		strings.Repeat("[", 200) + strings.Repeat("]", 200): "nested more than 128",
		strings.Repeat(" ", maxJSONBytes) + "1":             "over the limit",
	} {
		_, err := Parse([]byte(text))
		wantError(t, err, want)
	}
}

func TestCanonicalIsWhatKubernetesKeeps(t *testing.T) {
	got, err := Canonical([]byte(`{"b":{"default":null,"y":1.0,"x":[null,1e3,-0.0,0.10,{"n":null}]},"a":[9223372036854775807,12345678901234567890123]}`))
	if want := `{"a":[9223372036854775807,1.2345678901234568e+22],"b":{"x":[null,1000,0,0.1,{}],"y":1}}`; err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
	_, err = Canonical([]byte(`{"a":1e999}`))
	wantError(t, err, "out of range")
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{`{"a":[1,-2.5e3,true,false,null,{}],"b\\":"\ud83d\ude00\ud83d"}`, ` "x" `, `0`, `[[],9.3e18]`} {
		f.Add([]byte(seed))
	}
	decode := func(t *testing.T, data []byte) (value any) {
		d := json.NewDecoder(bytes.NewReader(data))
		d.UseNumber()
		if err := d.Decode(&value); err != nil {
			t.Fatalf("%s: %v", data, err)
		}
		return value
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		n, err := Parse(data)
		if refusedAsMalformed := err != nil && strings.Contains(err.Error(), "at the end of"); refusedAsMalformed && json.Valid(data) || err == nil && !json.Valid(data) {
			t.Fatalf("%q: got %v", data, err)
		}
		if err != nil {
			return
		}
		if !reflect.DeepEqual(decode(t, n.Marshal()), decode(t, data)) {
			t.Errorf("%s became %s", data, n.Marshal())
		}
		if once, err := Canonical(data); err == nil {
			if twice, _ := Canonical(once); !bytes.Equal(once, twice) {
				t.Errorf("canonical %s became %s", once, twice)
			}
		}
	})
}
