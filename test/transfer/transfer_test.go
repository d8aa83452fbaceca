package transfer

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"image"
	"image/png"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/gateway"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

const files = gateway.FilesPath

func TestAFileComesBackAsItWasSent(t *testing.T) {
	inBothPlaces(t, setup{}, func(f *fixture) {
		large := make([]byte, 9<<20+1)
		rand.Read(large)
		for _, content := range []string{string(large), "", "a\r\nb"} {
			f.put("new/dir/%C3%A9%20%3F.bin", content)
			f.wantFile("new/dir/é ?.bin", content)
			f.want("GET", files+"new/dir/%C3%A9%20%3F.bin?runner=main&session=chat", "", 200, content)
		}
		f.eventually("a line for each transfer", func() bool {
			log, _ := os.ReadFile(f.log)
			return bytes.Count(log, []byte(`"tool":"read","via":"/v1/files","status":"ok"`)) == 3 && bytes.Count(log, []byte(`"tool":"write","via":"/v1/files"`)) == 3
		})
	})
}

func TestBusyboxCanDownload(t *testing.T) {
	if _, err := exec.LookPath("busybox"); err != nil {
		t.Skip("busybox is not installed")
	}
	f := start(t, setup{inCluster: true})
	f.put("a", "content")
	f.check(exec.CommandContext(t.Context(), "busybox", "wget", "-Y", "off", "-qO", f.path("copy"), f.url+files+"a").Run())
	f.wantFile("copy", "content")
}

func TestPathsFollowTheFileToolsRules(t *testing.T) {
	inBothPlaces(t, setup{}, func(f *fixture) {
		f.put("dir/script", "old")
		f.put("locked", "old")
		outside := f.TempDir()
		f.check(errors.Join(os.Symlink(outside, f.path("out")), os.Symlink("dir/script", f.path("link")), syscall.Mkfifo(f.path("pipe"), 0o600),
			os.Chmod(f.path("dir/script"), 0o750), os.Chmod(f.path("locked"), 0o444)))
		for name, part := range map[string]string{
			"../x": "outside", "%2e%2e/x": "outside", "out/x": "outside", outside + "/x": "outside", "dir": "is a directory", "pipe": "named pipe",
			"": "give a file's path", "%ff": "UTF-8", "a%00": "NUL", "locked/x": "not a directory", strings.Repeat("%01", 4096): "badRequest",
		} {
			f.want("GET", files+name, "", 400, part)
			f.want("PUT", files+name, "new", 400, `"mayHaveRun":false`)
		}
		f.want("GET", files+"dir/script.sh", "", 404, "Did you mean dir/script?")
		f.want("PUT", files+"other/", "new", 400, "ends in a slash")
		f.want("PUT", files+"locked", "new", 403, "read-only")
		f.want("POST", files+"a", "", 405, "GET and PUT")
		f.put("link", "new")
		f.wantFile("dir/script", "new")
		f.wantFile("locked", "old")
		if info, _ := os.Stat(f.path("dir/script")); info.Mode().Perm() != 0o750 || f.hasPartialFile() {
			f.Errorf("the mode is %v, or a partial file is left", info.Mode())
		}
	})
}

func TestATransferNeedsItsGrant(t *testing.T) {
	inBothPlaces(t, setup{readOnly: true}, func(f *fixture) {
		f.want("PUT", files+"a", "new", 403, "grants no Write")
		f.want("GET", files+"a", "", 404, "does not exist")
		f.want("GET", files+"a?runner=other", "", 403, "not on the runner")
		f.grant(snapshot.Grants{Policies: f.grants.Policies})
		f.want("GET", files+"a", "", 404, "unknownTool")
	})
	fixed := builtin("notes", "Read", "main")
	if err := json.Unmarshal([]byte(`{"arguments":{"fixed":{"path":"notes"}}}`), &fixed.Spec); err != nil {
		t.Fatal(err)
	}
	f := start(t, setup{tools: []v1alpha1.Tool{fixed, builtin("write", "Write", "main"), builtin("save", "Write", "other")}})
	f.want("GET", files+"a", "", 403, "without fixed arguments")
	f.want("PUT", files+"a", "new", 400, "choose one of main, other")
	f.put("a?runner=main", "new")
}

func TestAnUploadSurvivesTheWaitForAGrantAndForSetup(t *testing.T) {
	f := start(t, setup{inCluster: true, config: snapshot.RunnerConfig{Workspace: snapshot.Workspace{Setup: []string{"sh", "-c", "sleep 2.5; echo set up >a"}}}})
	f.put("b", "first")
	f.wantFile("a", "set up\n")

	// A runner that has other tools is behind the gateway, which sends the call again.
	behind := f.grants
	behind.Tools = append([]snapshot.Grant(nil), behind.Tools...)
	for i := range behind.Tools {
		behind.Tools[i].Digest = "older"
	}
	f.grant(behind)
	time.AfterFunc(100*time.Millisecond, func() { f.grant(f.grants) })
	f.put("b", "second")
	f.wantFile("b", "second")
}

func TestAFailedSetupIsReported(t *testing.T) {
	f := start(t, setup{inCluster: true, config: snapshot.RunnerConfig{Workspace: snapshot.Workspace{Setup: []string{"sh", "-c", "echo no clone; false"}}}})
	f.want("PUT", files+"a", "new", 503, "no clone")
}

func TestAnUploadThatIsCutOffLeavesTheOldFile(t *testing.T) {
	inBothPlaces(t, setup{}, func(f *fixture) {
		f.put("a", "old")
		for framing, start := range map[string]string{"": "new", "Transfer-Encoding: chunked": "3\r\nnew\r\n"} {
			conn := f.beginUpload("a", framing, start)
			f.put("b", "another change in the directory does not wait")
			f.check(conn.Close())
			f.eventually("the partial file to go", func() bool { return !f.hasPartialFile() })
			f.wantFile("a", "old")
		}
	})
}

func TestATransferKeepsItsSessionInUseAndEndsWithIt(t *testing.T) {
	f := start(t, setup{inCluster: true})
	f.put("a", "old")
	conn := f.beginUpload("a", "", "new")
	now := time.Now()
	if at, _ := f.cluster.Pod.LastUse(f.cluster.SessionID); at.Before(now) {
		t.Errorf("the session has been idle since %v", at)
	}
	f.cluster.Pod.EndSession(f.cluster.SessionID)
	reply, err := io.ReadAll(conn)
	if err != nil || !bytes.HasPrefix(reply, []byte("HTTP/1.1 503")) || f.hasPartialFile() {
		t.Errorf("got %q, %v", reply, err)
	}
	f.wantFile("a", "old")
}

func TestAnUploadEndsWithItsGrant(t *testing.T) {
	f := start(t, setup{inCluster: true})
	f.put("a", "old")
	conn := f.beginUpload("a", "", "new")
	f.grant(snapshot.Grants{Policies: f.grants.Policies})
	if reply, err := io.ReadAll(conn); err != nil || bytes.HasPrefix(reply, []byte("HTTP/1.1 2")) {
		t.Errorf("got %q, %v", reply, err)
	}
	f.wantFile("a", "old")
}

func TestADownloadThatIsCutOffIsVisiblySo(t *testing.T) {
	inBothPlaces(t, setup{}, func(f *fixture) {
		f.put("a", "")
		f.check(os.Truncate(f.path("a"), 1<<30))
		response, err := http.Get(f.url + files + "a")
		f.check(err)
		defer response.Body.Close()
		f.check(os.Truncate(f.path("a"), 0))
		if _, err := io.Copy(io.Discard, response.Body); !errors.Is(err, io.ErrUnexpectedEOF) {
			f.Errorf("got %v", err)
		}
	})
}

func TestATransferIsNeitherCachedNorSeenByTheModel(t *testing.T) {
	read, list := builtin("read", "Read", "main"), builtin("list", "List", "main")
	for _, tool := range []*v1alpha1.Tool{&read, &list} {
		if err := json.Unmarshal([]byte(`{"cache":{"ttl":"1m"}}`), tool.Spec.Run); err != nil {
			t.Fatal(err)
		}
	}
	inBothPlaces(t, setup{tools: []v1alpha1.Tool{read, list, builtin("write", "Write", "main")}}, func(f *fixture) {
		f.want("POST", gateway.CallPath, `{"name":"list"}`, 200, `"cached":false`)
		f.want("POST", gateway.CallPath, `{"name":"list"}`, 200, `"cached":true`)
		f.put("report", "text")
		f.want("POST", gateway.CallPath, `{"name":"list"}`, 200, "report")
		f.want("GET", files+"report", "", 200, "text")
		f.want("GET", files+"report", "", 200, "text")
		f.want("POST", gateway.CallPath, `{"name":"write","arguments":{"path":"report","content":""}}`, 200, "you have not read it")
	})
}

func TestReadGivesAnImageOnBothFaces(t *testing.T) {
	inBothPlaces(t, setup{}, func(f *fixture) {
		var picture bytes.Buffer
		f.check(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 3, 2))))
		f.put("shot", picture.String())
		data, _ := json.Marshal(picture.Bytes())
		block, read := `{"type":"image","mimeType":"image/png","data":`+string(data)+`}`, `{"name":"read","arguments":{"path":"shot"}}`
		f.want("POST", gateway.CallPath, read, 200, `"media":[`+block)
		f.want("POST", "/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":`+read+`}`, 200, block)
	})
}
