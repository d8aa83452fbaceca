package catalog

import (
	"bytes"
	"encoding/json"
	"io"
	"mime"
	"mime/multipart"
	"net/url"
	"path"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// requestTool takes any values for a, b and c. The request is written as it is stored.
func requestTool(t interface{ Fatal(...any) }, request string) Definition {
	d := Definition{Tool: Tool{Name: "t", Description: "d", Priority: Medium}, Run: &Run{Runner: "r", HTTP: &HTTPRequest{Method: "POST", Path: "/x"}}}
	d.InputSchema = []byte(`{"type":"object","properties":{"a":{},"b":{},"c":{},"id":{"default":"1"},"limit":{"type":"integer","default":10}}}`)
	if err := json.Unmarshal([]byte(request), d.Run.HTTP); err != nil {
		t.Fatal(err)
	}
	return d
}

func bindRequest(t interface{ Fatal(...any) }, request, arguments string) (*BoundRequest, error) {
	d := requestTool(t, request)
	if err := d.Check(); err != nil {
		t.Fatal(err)
	}
	binder, _ := d.Binder()
	bound, err := binder.Bind([]byte(arguments))
	return bound.Request, err
}

func TestARequestIsFilledIn(t *testing.T) {
	const form = `"contentType":"application/x-www-form-urlencoded",`
	for _, c := range []struct{ request, arguments, want string }{
		{`{"path":"/t/$(args.id)/c"}`, `{"id":"a b?c#d%:é"}`, "/t/a%20b%3Fc%23d%25%3A%C3%A9/c"},
		{`{"path":"/t/$(args.id).json"}`, `{}`, "/t/1.json"},
		{`{"path":"/a b/$(args.id)"}`, `{"id":[1,"x"]}`, "/a%20b/1,x"},
		{`{"path":"/f/$(args.id|segments)"}`, `{"id":"src/a b.go"}`, "/f/src/a%20b.go"},
		{`{"query":{"a":"$(args.a)","b":"$(args.b)","n":5,"q":"is:open $(args.c)"}}`, `{"a":"1&admin=true"}`, "/x?a=1%26admin%3Dtrue&n=5"},
		{`{"query":{"a":"$(args.a)","b":"$(args.b|comma)","c":"$(args.c|brackets)"}}`, `{"a":[1,2],"b":["x","y"],"c":["z"]}`, "/x?a=1&a=2&b=x%2Cy&c%5B0%5D=z"},
		{`{"query":{"a":"$(args.a)","b":"$(args.b|json)","c":"$(args.c|spread)"}}`, `{"a":{"gt":1,"in":[2]},"b":[1],"c":{"k":"v"}}`, "/x?a%5Bgt%5D=1&a%5Bin%5D%5B0%5D=2&b=%5B1%5D&k=v"},
		{`{"query":{"f[a]":"1","f":"$(args.a|spread)"}}`, `{"a":{"f[b]":2,"fa":3}}`, "/x?f%5Ba%5D=1&f%5Bb%5D=2&fa=3"},
		{`{"query":{"a":"$(args.a)","limit":"$(args.limit)"}}`, `{"a":null}`, "/x?limit=10"},
		{`{"path":"/$(args.id)","query":{"limit":"$(args.limit)"},"omitDefaults":true}`, `{}`, "/1"},
		{`{"headers":{"X-A":"v $(args.a)","X-B":"$(args.b)"},"cookies":{"c":"$(args.c)"}}`, `{"a":1,"c":"k"}`, "/x Cookie: c=k X-A: v 1"},
		{`{"body":{"a":"$(args.a)","b":"$(args.b)","c":"say $(args.c)"}}`, `{"a":12345678901234567890,"b":null,"c":"\",\"x\":\""}`,
			`/x Content-Type: application/json {"a":12345678901234567890,"b":null,"c":"say \",\"x\":\""}`},
		{`{"body":{"in":{"a":"$(args.a)"},"list":["$(args.a)",true],"empty":{}}}`, `{}`, `/x Content-Type: application/json {"list":[true],"empty":{}}`},
		{`{"body":"$(args.a)"}`, `{"a":"text"}`, `/x Content-Type: application/json "text"`},
		{`{"body":"$(args.a)"}`, `{}`, `/x`},
		{`{"body":"$(args|json)","omitDefaults":true}`, `{"a":1}`, `/x Content-Type: application/json {"a":1}`},
		{`{"body":"$(args.a)","contentType":"$(args.b)"}`, `{"a":{"k":1},"b":"application/apply-patch+yaml"}`, `/x Content-Type: application/apply-patch+yaml {"k":1}`},
		{`{"body":"<a>$(args.a)</a>","contentType":"text/xml"}`, `{"a":"</a><b>"}`, `/x Content-Type: text/xml <a>&lt;/a&gt;&lt;b&gt;</a>`},
		{`{"body":"<p>$(args.a)$(args.b|raw)","contentType":"text/html"}`, `{"a":"<i>","b":"<b>"}`, `/x Content-Type: text/html <p>&lt;i&gt;<b>`},
		{`{"body":"a: $(args.a|json)","contentType":"application/yaml"}`, `{"a":"1\nadmin: true"}`, `/x Content-Type: application/yaml a: "1\nadmin: true"`},
		{`{"body":"{\"a\":\"$(args.a)\",\"b\":$(args.b)}","contentType":"application/x-ndjson"}`, `{"a":"\"}\n{","b":"1}"}`, `/x Content-Type: application/x-ndjson {"a":"\"}\n{","b":"1}"}`},
		{`{"body":"1,$(args.a|raw)","contentType":"text/csv"}`, `{"a":"2,3"}`, `/x Content-Type: text/csv 1,2,3`},
		{`{"body":"Note: $(args.a)","contentType":"text/plain"}`, `{"a":"<\">"}`, `/x Content-Type: text/plain Note: <">`},
		{`{"body":"$(args.a|file)","contentType":"application/zip"}`, `{"a":{"content":"UEs=","base64":true}}`, `/x Content-Type: application/zip PK`},
		{`{` + form + `"body":{"items":"$(args.a)","s":"$(args.b)"}}`, `{"a":[{"price":"p"}],"b":"a+b c"}`,
			`/x Content-Type: application/x-www-form-urlencoded items%5B0%5D%5Bprice%5D=p&s=a%2Bb%20c`},
	} {
		r, err := bindRequest(t, c.request, c.arguments)
		if err != nil {
			t.Errorf("%s with %s: %v", c.request, c.arguments, err)
			continue
		}
		text := bytes.NewBufferString(strings.TrimSuffix(r.Path+"?"+r.Query, "?") + " ")
		_ = r.Header.Write(text)
		if got := strings.TrimSpace(strings.ReplaceAll(text.String(), "\r\n", " ") + string(r.Body)); got != c.want {
			t.Errorf("%s with %s:\n got %s\nwant %s", c.request, c.arguments, got, c.want)
		}
	}
}

func TestAValueThatWouldNotStayOneIsRefused(t *testing.T) {
	for request, refused := range map[string][]string{
		`{"path":"/t/$(args.id)/c"}`:                                              {`""`, `"."`, `".."`, `"../admin"`, `"a/../b"`, `"..\\b"`, `"..;x"`, `"%2e%2E"`, `"a\n"`, `[]`, `null`, `["a,b"]`},
		`{"path":"/t/.$(args.id)"}`:                                               {`"."`},
		`{"path":"/f/$(args.id|segments)"}`:                                       {`"/etc"`, `"a//b"`, `"a/"`, `"a/../../b"`},
		`{"headers":{"X-A":"$(args.id)"}}`:                                        {`"a\r\nX-Admin: 1"`, `"` + strings.Repeat("x", 70_000) + `"`},
		`{"cookies":{"a":"$(args.id)"}}`:                                          {`"x; admin=1"`},
		`{"query":{"a":"$(args.id|comma)"}}`:                                      {`["a,b"]`},
		`{"body":"$(args.id|file)"}`:                                              {`{"content":"!","base64":true}`},
		`{"query":{"f":"$(args.id|spread)","owner":"me","b":"$(args.b)"}}`:        {`{"Owner":"x"}`, `{"owner[]":"x"}`, `{"b":1}`, `{"_method":"DELETE"}`},
		`{"query":{"f":"$(args.id|spread)","filter[owner]":"me"}}`:                {`{"filter[owner]":"x"}`, `{"filter":{"owner":"x"}}`, `{"filter[owner][ne]":"x"}`},
		`{"contentType":"application/x-www-form-urlencoded","body":"$(args.id)"}`: {`{"_method":"DELETE"}`},
	} {
		for _, value := range refused {
			if r, err := bindRequest(t, request, `{"id":`+value+`}`); err == nil {
				t.Errorf("%s took %.40s: %+v", request, value, r)
			}
		}
	}
}

func TestAnyTextStaysOneValue(t *testing.T) {
	const request = `{"path":"/t/$(args.id)/c","query":{"q":"$(args.a)"},"body":{"text":"$(args.a)"}}`
	pieces := rapid.SampledFrom([]string{"/", ".", "..", `\`, "%", "2e", "2F", "?", "#", "&", "=", ";", "@", " ", "+", `"`, "é", "a", "$(args.b)"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 1, 6).Draw(t, "text"), "")
		arguments, _ := json.Marshal(map[string]string{"id": text, "a": text})
		r, err := bindRequest(t, request, string(arguments))
		if err != nil {
			if !strings.Contains(text, ".") && !strings.Contains(text, "%2e") {
				t.Fatal(err)
			}
			return
		}
		address, err := url.Parse("https://api.test/v1" + r.Path + "?" + r.Query)
		if err != nil {
			t.Fatal(err)
		}
		var body map[string]string
		_ = json.Unmarshal(r.Body, &body)
		if address.Host != "api.test" || address.Path != "/v1/t/"+text+"/c" || strings.Count(address.EscapedPath(), "/") != 4 ||
			!strings.HasPrefix(path.Clean(address.Path), "/v1/t/") || (r.EncodedSlash != "") != strings.ContainsAny(text, `/\`) ||
			len(address.Query()) != 1 || address.Query().Get("q") != text || len(body) != 1 || body["text"] != text {
			t.Fatalf("got %s with %s", address, r.Body)
		}
	})
}

func TestMultipartCarriesFilesAndFields(t *testing.T) {
	r, err := bindRequest(t, `{"contentType":"multipart/form-data","body":{"doc":"$(args.a|file)","tags":"$(args.b)","meta":"$(args.c)"}}`,
		`{"a":{"filename":"../a\".png","content":"AAE=","base64":true},"b":["x","y"],"c":{"k":1}}`)
	if err != nil {
		t.Fatal(err)
	}
	_, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	var got []string
	for parts := multipart.NewReader(bytes.NewReader(r.Body), parameters["boundary"]); ; {
		part, err := parts.NextPart()
		if err != nil {
			break
		}
		content, _ := io.ReadAll(part)
		got = append(got, part.FormName(), part.FileName(), part.Header.Get("Content-Type"), string(content))
	}
	if want := "doc|a%22.png|image/png|\x00\x01|tags|||x|tags|||y|meta||application/json|{\"k\":1}"; strings.Join(got, "|") != want {
		t.Errorf("got %q", got)
	}
}

func TestAMistakenRequestSaysWhatToWrite(t *testing.T) {
	for request, want := range map[string]string{
		`{"method":"get"}`:                    "is not one of GET",
		`{"path":"x"}`:                        "start it with /",
		`{"path":"/x?a=$(args.id)"}`:          "put parameters in query",
		`{"path":"/x/{id}"}`:                  "not {NAME}",
		`{"path":"/../x"}`:                    "shorten the runner's baseURL",
		`{"path":"/100%"}`:                    "write %25",
		`{"path":"/$(args.a)"}`:               `"a" is optional`,
		`{"query":{"a":"$(args.z)"}}`:         "http.query: $(args.z) names no parameter",
		`{"query":["a"]}`:                     "write a map",
		`{"query":{"a":"$(args.a|csv)"}}`:     `"csv" is not a style of query`,
		`{"query":{"a":"x$(args.a|spread)"}}`: "must be the whole",
		`{"headers":{"host":"$(args.a)"}}`:    "the runner's to set",
		`{"headers":{"a b":"c"}}`:             "not a legal name",
		`{"headers":{"content-type":"a/b"}}`:  "with contentType",
		`{"body":"{\"a\": $(args.a)}"}`:       "write it as a map",
		`{"body":{"f":"$(args.a|spread)"}}`:   "only a form",
		`{"body":{"f":"$(args.a|file)"}}`:     "needs the contentType multipart",

		`{"body":"1,$(args.a)","contentType":"text/csv"}`:          "or $(args.a|raw) to insert it",
		`{"body":"a: $(args.a)","contentType":"application/yaml"}`: "write $(args.a|json)",
	} {
		if err := requestTool(t, request).Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", request, err, want)
		}
	}
}

func FuzzRequest(f *testing.F) {
	f.Add("/t/$(args.id|segments)", `{"a":["$(args.a|spread)"],"b":"$(args.b|spread)"}`, "multipart/form-data", `{"f":"$(args.a|file)"}`, `{"id":"a/b","a":[{}],"b":{"k":[[1]]}}`)
	f.Fuzz(func(t *testing.T, path, query, contentType, body, arguments string) {
		d := requestTool(t, `{}`)
		d.Run.HTTP = &HTTPRequest{Method: "PUT", Path: path, Query: []byte(query), ContentType: contentType, Body: []byte(body)}
		if d.Check() != nil {
			return
		}
		binder, _ := d.Binder()
		bound, err := binder.Bind([]byte(arguments))
		if err != nil {
			return
		}
		if address, err := url.Parse("https://api.test" + bound.Request.Path); err != nil || address.Host != "api.test" || address.RawQuery+address.Fragment != "" {
			t.Fatalf("the path is %q: %v", bound.Request.Path, err)
		}
	})
}
