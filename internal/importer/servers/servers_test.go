package servers

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/importer"
)

var options = Options{Entrypoint: func(image string) (entrypoint, arguments []string, err error) {
	if strings.HasPrefix(image, "example/tracker") {
		return []string{"/tracker"}, []string{"stdio"}, nil
	}
	return nil, nil, errors.New("no such image")
}}

func read(file string) []Server {
	servers, _ := Read([]byte(file))
	return servers
}

func convert(t testing.TB, file string) (result Result, runners []v1alpha1.ToolRunner) {
	t.Helper()
	result, err := Convert(read(file), options)
	if err != nil {
		t.Fatal(err)
	}
	for _, document := range strings.Split("\n"+string(result.YAML), "\n---\n")[1:] {
		var runner v1alpha1.ToolRunner
		if err := yaml.UnmarshalStrict([]byte(document), &runner); err != nil {
			t.Fatal(err)
		}
		runners = append(runners, runner)
	}
	return result, runners
}

// summary is a file's runners and refusals, with <KEY> for each reference to a Secret.
func summary(t *testing.T, file string) string {
	result, runners := convert(t, file)
	var words []string
	for _, r := range runners {
		server := r.Spec.MCPServer
		words = slices.Concat(words, []string{r.Name, r.Spec.Image + server.URL}, server.Command)
		for _, h := range server.Headers {
			if h.SecretKeyRef != nil {
				h.Value += "<" + h.SecretKeyRef.Key + ">"
			}
			words = append(words, h.Name+":"+h.Value)
		}
		for _, v := range r.Spec.Env {
			if from := v.ValueFrom; from != nil {
				if v.Value = "<" + from.SecretKeyRef.Key + ">"; from.SecretKeyRef.Optional != nil {
					v.Value += "?"
				}
			}
			words = append(words, v.Name+"="+v.Value)
		}
	}
	for _, note := range result.Skipped {
		words = append(words, fmt.Sprintf("skipped %s: %.24s", note.Tool, note.Message))
	}
	return strings.Join(words, " ")
}

func client(entry string) string { return `{"mcpServers":{"s":` + entry + `}}` }

var files = map[string]string{
	client(`{"command":"npx","args":["-y","files","/Users/a/x","~/y"],"env":{"LEVEL":"debug","PORT":8080,"API_KEY":"abc"}}`): "s node:24 npx -y files . API_KEY=<API_KEY> LEVEL=debug PORT=8080",
	client(`{"command":"cmd","args":["/c","C:\\nodejs\\npx.cmd","files","${workspaceFolder}"]}`):                             "s node:24 npx files .",
	client(`{"command":"uvx git-server --verbose"}`):                                                                         "s astral/uv:python3.13-trixie uvx git-server --verbose",
	client(`{"command":"npx","args":["db","--api-key","abc","--mode=${MODE:-read}","postgres://u:p@db/x"]}`):                 `s node:24 sh -c exec npx db --api-key "$ARG_API_KEY" '--mode=read' "$ARG_5" ARG_API_KEY=<ARG_API_KEY> ARG_5=<ARG_5>`,
	client(`{"command":"npx","args":["mcp-remote","https://a.test/mcp","--header","Authorization: Bearer ${T}"]}`):           "s https://a.test/mcp Authorization:Bearer <Authorization>",
	client(`{"command":"docker","args":["run","-i","--rm","-e","TOKEN","-e","A=b","example/tracker"],"env":{"X":"y"}}`):      "s example/tracker /tracker stdio A=b TOKEN=<TOKEN>",
	client(`{"command":"docker","args":["run","-v","/a:/b","example/tracker:2","--read-only"]}`):                             "s example/tracker:2 /tracker --read-only",
	client(`{"command":"docker","args":["run","--entrypoint","/own","absent","x"]}`):                                         "s absent /own x",
	client(`{"command":"docker","args":["run","absent"]}`):                                                                   "skipped s: a runner needs the comma",
	client(`{"command":"docker","args":["run","--privileged","example/tracker"]}`):                                           "skipped s: its docker run has no im",
	client(`{"serverUrl":"https://a.test/mcp","headers":{"X-Region":"eu-west-1","X-Team":"Zx81!"}}`):                         "s https://a.test/mcp X-Region:eu-west-1 X-Team:<X-Team>",
	client(`{"url":"https://a.test/mcp?apiKey=abc"}`):                                                                        "skipped s: its URL has a variable o",
	client(`{"type":"sse","url":"https://a.test/events"}`):                                                                   "skipped s: it uses the older HTTP+S",
	client(`{"command":"node","args":["/home/a/server.js"]}`):                                                                "skipped s: it is a program on your ",
	client(`{"command":"npx","args":["a"],"disabled":true}`):                                                                 "skipped s: it is disabled",
	client(`{"command":"npx","args":"a"}`):                                                                                   "skipped s: /args has the wrong type",

	client(`{"command":"uvx","args":["db","--file","${workspaceFolder}/a.db","--root=${workspaceFolder}","--repo=/Users/a/x"]}`): "s astral/uv:python3.13-trixie uvx db --file ./a.db --root=. --repo=.",
	client(`{"command":"npx a --name \"b c\" --tag='d'"}`):                                                                       "s node:24 npx a --name b c --tag=d",
	client(`{"command":"npx","args":["a"],"env":{"TOKEN":"${TOKEN:-}"}}`):                                                        "s node:24 npx a TOKEN=<TOKEN>",
	client(`{"command":"npx","args":["-p","mcp-remote@1","mcp-remote","--header","X-A:b","https://a.test"]}`):                    "s https://a.test X-A:b",

	"{// VS Code\n\"servers\":{\"My Files\":{\"command\":\"npx\",\"args\":[\"a\",],},\"my_files\":{\"url\":\"https://a.test\"}}}": "my-files node:24 npx a my-files-2 https://a.test",
	`{"mcp":{"servers":{"s":{"command":"npx","args":["a"],"env":{"T":"${input:t}"}}}}}`:                                           "s node:24 npx a T=<T>",
	`{"mcp":{"s":{"type":"local","command":["bunx","a"],"environment":{"T":"{env:T}"}}}}`:                                         "s oven/bun:1 bunx a T=<T>",
	`{"context_servers":{"s":{"command":{"path":"npx","args":["a"],"env":null}}}}`:                                                "s node:24 npx a",

	`{"name":"com.example/mcp","packages":[{"registryType":"npm","identifier":"a"}],"remotes":[{"type":"streamable-http","url":"https://{region}.a.test/mcp",
		"variables":{"region":{"default":"eu"}},"headers":[{"name":"Authorization","value":"Bearer {t}","variables":{"t":{"isSecret":true}}},{"name":"X-Unset"}]}]}`: "example https://eu.a.test/mcp Authorization:Bearer <Authorization>",
	`{"servers":[{"server":{"name":"io.x/db","remotes":[{"type":"sse","url":"https://a.test"}],"packages":[{"registryType":"mcpb"},{"registryType":"pypi","identifier":"db","version":"1.2",
		"packageArguments":[{"type":"named","name":"--host","default":"db"},{"type":"named","name":"--port"},{"type":"positional","isRequired":true}],
		"environmentVariables":[{"name":"USER","isRequired":true},{"name":"WORD","isSecret":true},{"name":"UNSET"}]}]}}]}`: `db astral/uv:python3.13-trixie sh -c exec uvx db@1.2 --host db "$ARG_4" USER=<USER> WORD=<WORD>? ARG_4=<ARG_4>`,
	`{"name":"io.x/t","packages":[{"registry_type":"oci","identifier":"example/tracker","version":"3","environment_variables":[{"name":"A","default":"b"}]}]}`: "t example/tracker:3 /tracker stdio A=b",
	`{"name":"io.x/t","packages":[{"registryType":"npm","identifier":"a","transport":{"type":"streamable-http"}}]}`:                                            "skipped io.x/t: it has no streamable HTT",

	`{"server":{"name":"io.x/t","packages":[{"registryType":"oci","identifier":"example/tracker:4","runtimeArguments":[{"type":"positional","value":"run"},
		{"type":"named","name":"-i","value":"true","format":"boolean"},{"type":"named","name":"-e","value":"T={t}","variables":{"t":{"isSecret":true}}},
		{"type":"positional","value":"example/tracker"}]}]}}`: "t example/tracker:4 /tracker stdio T=<T>",

	`{"mcp":{"excluded":["a"],"allowed":["a","b"]},"mcpServers":{"a":{"url":"https://a.test"},"b":{"url":"https://b.test"},"c":{"url":"https://c.test"}}}`: "b https://b.test skipped a: it is disabled skipped c: it is disabled",

	client(`{"command":"docker","args":["run","--entrypoint","a","\u007f"]}`): "skipped s: it holds a character tha",
	client(`{"command":"npx","args":["a"],"env":{"":"b"}}`):                   "skipped s: one of its variables has",
	client(`{"command":"npx","args":["a"],"env":{"MY KEY":"b"}}`):             "skipped s: one of its variables has",

	`{"openapi":"3.0.0","servers":[{"url":"https://a.test"}]}`: "",
	`[{"name":"tool"}]`: "",
}

func TestEachShapeOfFileGivesItsRunner(t *testing.T) {
	for file, want := range files {
		inUTF16 := []byte{0xFF, 0xFE}
		for _, unit := range utf16.Encode([]rune(strings.ReplaceAll(file, "\n", "\r\n"))) {
			inUTF16 = append(inUTF16, byte(unit), byte(unit>>8))
		}
		for _, saved := range []string{file, "\uFEFF" + file, string(inUTF16)} {
			if got := summary(t, saved); got != want {
				t.Errorf("%s\n got %s\nwant %s", file, got, want)
			}
		}
	}
}

func TestToolsThatAFileTurnsOffAreNotImported(t *testing.T) {
	file := `{"mcpServers":{"a":{"url":"https://a.test","includeTools":["get"],"excludeTools":["drop"],"disabledTools":["x[1]"]},"b":{"url":"https://b.test"}}}`
	result, _ := Convert(read(file), Options{Options: importer.Options{Exclude: []string{"admin_*"}}})
	got := strings.Join(strings.Fields(string(result.YAML)), " ")
	if !strings.Contains(got, `exclude: - admin_* - drop - x\[1] include: - get mcpServer`) || !strings.Contains(got, "exclude: - admin_* mcpServer") {
		t.Errorf("got %s", result.YAML)
	}
	if result, _ = Convert(read(file), Options{Options: importer.Options{Include: []string{"put"}}}); len(result.Skipped) != 1 {
		t.Errorf("a runner has a tool that --include or includeTools leaves out: %s", result.YAML)
	}
}

func TestCopilotsListOfToolsNarrowsTheImport(t *testing.T) {
	for tools, want := range map[string]string{`["get","put"]`: "[get put]", `["*"]`: "[]", `{"get":{}}`: "[]"} {
		if _, runners := convert(t, client(`{"url":"https://a.test","tools":`+tools+`}`)); fmt.Sprint(runners[0].Spec.Import.Include) != want {
			t.Errorf("%s includes %q", tools, runners[0].Spec.Import.Include)
		}
	}
}

func TestWhatAPodLacksIsNoted(t *testing.T) {
	for setting, want := range map[string]string{`"envFile":".env"`: "envFile", `"env":{"NOTES":"/Users/a/notes"}`: "NOTES is a path on your machine"} {
		if result, _ := convert(t, client(`{"command":"npx","args":["a"],`+setting+`}`)); !strings.Contains(fmt.Sprint(result.Fixed), want) {
			t.Errorf("the notes on %s are %v", setting, result.Fixed)
		}
	}
}

func TestAMistakeIsFoundPastAComment(t *testing.T) {
	_, err := Read([]byte("// Mine.\n{\"servers\": {\"s\": {\n\"env\": {\"KEY\": swordfish}}}}"))
	if err == nil || !strings.HasSuffix(err.Error(), "line 3, column 16") {
		t.Errorf("got %v", err)
	}
}

func TestNoCredentialIsPrinted(t *testing.T) {
	// A password can be told only by the name that it has, and a token by its own look.
	named := []string{
		`{"command":"npx","args":["a","--password","@"]}`, `{"command":"npx","args":["a","--token=@"]}`, `{"command":"npx","args":["a","-p","@"]}`,
		`{"command":"npx","args":["a","mysql://root:@@db/x"]}`, `{"command":"npx","args":["a","Server=db;Password=@"]}`,
		`{"command":"npx","args":["a","--config","{\"apiKey\":\"@\"}"]}`, `{"command":"npx","args":["a"],"env":{"DB_PASS":"@"}}`,
		`{"command":"npx","args":["a"],"env":{"DB":"redis://:@@db"}}`, `{"command":"docker","args":["run","-e","GITHUB_PAT=@","example/tracker"]}`,
		`{"command":"docker","args":["run","--secret=@","example/tracker"]}`, `{"url":"https://u:@@a.test"}`, `{"url":"https://a.test?token=@"}`,
		`{"url":"https://a.test","headers":{"Authorization":"Basic @"}}`, `{"command":"npx","args":["mcp-remote","https://a.test","--header","X-Key:@"]}`,
		`{"command":"npx","env":{"TOKEN":["@"]}}`, `{"command":"API_KEY=@ npx a"}`,
	}
	unnamed := []string{`{"command":"npx","args":["a","@"]}`, `{"url":"https://a.test/s/@/mcp"}`, `{"command":"npx","args":["a"],"env":{"X":"@"}}`}
	for secret, entries := range map[string][]string{
		"swordfish": named, "xx_4f9QzL0pW2mN8vB1cT7k": slices.Concat(named, unnamed), "7c9e6679-7425-40de-944b-e07fc1f90ae7": unnamed,
	} {
		for _, entry := range entries {
			result, _ := convert(t, client(strings.Replace(entry, "@", secret, 1)))
			if said := fmt.Sprint(string(result.YAML), result.Fixed, result.Skipped); strings.Contains(said, secret) || result.Runners+len(result.Skipped) != 1 {
				t.Errorf("%s gave %s", entry, said)
			}
		}
	}
}

func TestAShellGivesTheServerItsArgumentsUnchanged(t *testing.T) {
	words := []string{"it's", "", "a b", "`id`;*", `--x="y"`, "--token=abc"}
	arguments, _ := json.Marshal(slices.Concat([]string{"run", "--entrypoint", "printf", "image", "[%s]"}, words))
	_, runners := convert(t, client(`{"command":"docker","args":`+string(arguments)+`}`))
	command := runners[0].Spec.MCPServer.Command
	shell := exec.Command(command[0], command[1:]...)
	shell.Env = append(shell.Environ(), "ARG_TOKEN=abc")
	if got, err := shell.Output(); err != nil || string(got) != "["+strings.Join(words, "][")+"]" {
		t.Errorf("%q gave %s, %v", command, got, err)
	}
}

func TestDeepNestingIsNotAServer(t *testing.T) {
	for _, depth := range []int{maxContainers, 100 * maxContainers} {
		if found, _ := Read([]byte(strings.Repeat(`{"server":`, depth) + "1" + strings.Repeat("}", depth))); found != nil {
			t.Errorf("got %v", found)
		}
	}
}

func FuzzConvert(f *testing.F) {
	for file := range files {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file string) {
		if result, runners := convert(t, file); len(runners) != result.Runners || result.Runners+len(result.Skipped) != len(read(file)) {
			t.Errorf("a server was lost or made up: %s", result.YAML)
		}
	})
}

// FuzzCommand keeps the JSON valid, so that every mutation reaches the code that reads a command line.
func FuzzCommand(f *testing.F) {
	f.Add(`npx -y db --api-key abc "--mode=${MODE:-read}" ~/x`, "LEVEL", "debug")
	f.Add(`cmd /c npx mcp-remote https://a.test/mcp --header 'X-Key: b'`, "A", "${input:a}")
	f.Add(`docker run -i --rm -e TOKEN -e A=b -v /a:/b --entrypoint /own example/tracker --token=x`, "TOKEN", "x")
	f.Fuzz(func(t *testing.T, line, name, value string) {
		entry, _ := json.Marshal(map[string]any{"command": line, "env": map[string]string{name: value}})
		result, runners := convert(t, client(string(entry)))
		if len(runners)+len(result.Skipped) != 1 {
			t.Fatalf("the server was lost: %s", result.YAML)
		}
		for _, r := range runners {
			if server := r.Spec.MCPServer; server.URL == "" && (r.Spec.Image == "" || len(server.Command) == 0) {
				t.Errorf("there is nothing to run: %s", result.YAML)
			}
			for _, variable := range r.Spec.Env {
				if from := variable.ValueFrom; len(validation.IsRelaxedEnvVarName(variable.Name)) > 0 || from != nil && len(validation.IsConfigMapKey(from.SecretKeyRef.Key)) > 0 {
					t.Errorf("Kubernetes would refuse the variable %q", variable.Name)
				}
			}
		}
	})
}
