package supervisor

import (
	"os"
	"strings"
	"testing"
)

func TestStartRefusesAProgramThatCannotSupervise(t *testing.T) {
	if os.Args[0] == Program {
		return // Start let a copy through, which must not start another.
	}
	if _, err := Start(); err == nil || !strings.Contains(err.Error(), "RunIfRequested") {
		t.Errorf("got %v, want an error that names the missing call", err)
	}
}
