package ui

import (
	"bytes"
	"embed"
	"encoding/json"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/admin"
	"github.com/toolcrib/toolcrib/internal/report"
)

var (
	//go:embed page/*.html
	pageFiles embed.FS
	//go:embed page/live.css
	style string
	//go:embed page/live.js
	script string
)

// These are made on first use, so that the other commands start no slower.
var (
	assets    = sync.OnceValue(func() report.Assets { return report.AssetsOf(style, script) })
	templates = sync.OnceValue(func() *template.Template {
		return template.Must(report.Templates().Funcs(template.FuncMap{
			"lines":     jsonLines,
			"stamp":     func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
			"forbidden": isForbidden,
			"phase":     admin.DescribePhase,
			"status":    admin.DescribeStatus,
			"decision":  admin.DescribeDecision,
			"took":      admin.Took,
		}).ParseFS(pageFiles, "page/*.html"))
	})
)

// isForbidden also reads the text, which is all that client-go keeps of a refused exec.
func isForbidden(err error) bool {
	return apierrors.IsForbidden(err) || strings.Contains(err.Error(), " is forbidden: ")
}

// serveShell needs no secret, since the shell is the same for everyone.
func serveShell(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_ = templates().ExecuteTemplate(w, "shell.html", assets()) // Only a browser that has left can fail it.
}

// jsonLines indents JSON. Anything else stays as it is, on one line.
func jsonLines(text string) []string {
	var indented bytes.Buffer
	if json.Indent(&indented, []byte(text), "", "  ") != nil {
		return []string{text}
	}
	return strings.Split(indented.String(), "\n")
}

// place is where the reader is on the page. The browser keeps it in the address's fragment.
type place = url.Values

// view is what the template of that name reads. One tab's field is set.
type view struct {
	Tabs                   []tabLink
	Tab                    string
	Where, Namespace, User string
	// Lost is why the cluster cannot be reached.
	Lost    error
	Waiting int

	Tools     *toolsTab
	Revisions *revisionsTab
	Sources   *sourcesTab
	Approvals *approvalsTab
	Activity  *activityTab
}

type tabLink struct {
	Name, Title string
	// Count is how many things there wait for a person.
	Count int
}

func (s *Server) view(at place) view {
	v, held := view{Tab: at.Get("tab"), Where: s.options.Where}, 0
	if c := s.cluster; c != nil {
		v.Namespace, v.User, v.Lost = c.Name, c.user.Load().Value, c.lost()
		v.Waiting = len(slices.DeleteFunc(c.approvals.list().Value, func(a v1alpha1.ToolApproval) bool { return !admin.IsPending(&a) }))
		for _, runner := range c.runners.list().Value {
			held += heldBy(&runner)
		}
	}
	v.Tabs = []tabLink{{"tools", "Tools", 0}, {"activity", "Activity", 0}, {"approvals", "Approvals", v.Waiting}, {"sources", "Sources", held}, {"revisions", "Revisions", 0}}
	if !slices.ContainsFunc(v.Tabs, func(t tabLink) bool { return t.Name == v.Tab }) {
		v.Tab = "tools"
	}
	switch {
	case v.Tab == "tools":
		v.Tools = s.toolsTab(at)
	case s.cluster == nil:
		// The template says that the other tabs need a cluster.
	case v.Tab == "activity":
		v.Activity = s.activityTab(at)
	case v.Tab == "approvals":
		v.Approvals = s.approvalsTab(at)
	case v.Tab == "sources":
		v.Sources = s.sourcesTab()
	case v.Tab == "revisions":
		v.Revisions = s.revisionsTab(at)
	}
	return v
}
