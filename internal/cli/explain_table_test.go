package cli

import (
	"fmt"
	"slices"
	"testing"

	"github.com/toolcrib/toolcrib/internal/catalog"
)

func TestALongExplanationIsSummedUpByReason(t *testing.T) {
	tools := []placedTool{{Name: "read", Level: catalog.Full, Tokens: 9, Reason: "listed"}}
	for i := range 1000 {
		tools = append(tools,
			placedTool{Name: fmt.Sprint("s", i), Level: catalog.Stub, Tokens: 2, Reason: "others"},
			placedTool{Name: fmt.Sprint("h", i), Level: catalog.Hidden, Reason: fmt.Sprint("group ", min(i/10, 49))})
	}
	rows := condense(tools)
	want := []placedTool{
		tools[0],
		{Name: "(1,000 tools)", Level: catalog.Stub, Tokens: 2000, Reason: "others"},
		{Name: "(510 tools)", Level: catalog.Hidden, Reason: "group 49"},
	}
	last := placedTool{Name: "(420 tools)", Level: catalog.Hidden, Reason: "for 42 other reasons"}
	if len(rows) != 11 || !slices.Equal(rows[:3], want) || rows[10] != last {
		t.Errorf("got %+v", rows)
	}
}
