package report_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/toolcrib/toolcrib/internal/testkit/browser"
)

func TestThePageInChromium(t *testing.T) {
	b, file := browser.Start(t), filepath.Join(t.TempDir(), "report.html")
	if err := os.WriteFile(file, []byte(render(t, input(t, 2770))), 0o600); err != nil {
		t.Fatal(err)
	}
	b.Open("file://" + file)
	const rows, found = `document.querySelectorAll("#tools tbody tr")`, `document.querySelector("#found").textContent`
	b.Want(found, "2,771 of 2,771 tools")
	b.Want(rows+".length", "100")

	b.Eval(`document.querySelector("#more").focus()`)
	b.Press("Enter")
	b.Want(rows+".length", "200")
	b.Want("document.activeElement.textContent", "tool_0099")

	b.Type("/WELL job2769")
	b.Want(found, "1 of 2,771 tools")
	b.Want(rows+"[0].querySelector('button').textContent", "tool_2769")

	b.Press("Tab")
	b.Type("/onerror")
	b.Press("Tab", "Tab", "Tab", "Enter")
	b.Want(`document.querySelector(".detail p").textContent`, markup)
	b.Want(`document.querySelectorAll(".detail dd")[1].textContent`, "tier <b>small</b> names it under full")
	b.Want(`document.title + document.images.length`, "team · Toolcrib report0")
	b.Press("Enter")
	b.Want(rows+".length", "1")

	b.Press("/", " ", "Tab", "Tab", "B", "y", " ", "u")
	b.Want(rows+"[0].querySelector('button').textContent", "tool_0001")
	b.Press("/", "Tab", "F")
	b.Want(rows+"[0].querySelector('button').textContent + "+rows+".length", "marked1")

	for scheme, want := range map[string]string{"light": "rgb(246, 247, 249)", "dark": "rgb(15, 18, 24)"} {
		b.Prefer(scheme)
		b.Want("getComputedStyle(document.body).backgroundColor", want)
	}
	b.Resize(360, 800)
	b.Want("document.documentElement.scrollWidth <= innerWidth", "true")
	if len(b.Problems)+len(b.Requests) > 0 {
		t.Errorf("the page had errors, or made requests: %q %q", b.Problems, b.Requests)
	}

	// Even if markup got through, the page's content security policy would stop it.
	b.Eval(`document.body.append(Object.assign(document.createElement("script"), {textContent: "document.title = 'ran'"}))`)
	b.Want("document.title", "team · Toolcrib report")
}
