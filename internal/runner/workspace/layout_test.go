package workspace

import (
	"os"
	"strings"
	"testing"
)

func TestAServerStartsInTheWorkspaceUnlessItNeedsTheImagesDirectory(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	l := Layout{Dirs: Dirs{Work: "/workspace/work"}}
	for _, c := range []struct{ command, imageDir, want string }{
		{"npx server .", "/", l.Work},
		{self + " tmp", "/", l.Work},
		{"node " + self[1:], "/", ""},
		{"npm start", "/app", ""},
	} {
		if got := l.WithServer(strings.Fields(c.command), c.imageDir).ServerDir; got != c.want {
			t.Errorf("%s in %s: starts in %q, want %q", c.command, c.imageDir, got, c.want)
		}
	}
}
