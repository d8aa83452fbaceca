package job

import (
	"fmt"
	"io"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/runner/process"
	"github.com/toolcrib/toolcrib/internal/runner/results"
)

// unread is a job's output since the last look. Its two ends are in memory, and once it has more, all of it is in a file.
type unread struct {
	*process.Buffer
	whole *results.Draft
}

func newUnread(store *results.Store, limits call.Limits) unread {
	whole := store.NewDraft()
	whole.Limit = min(whole.Limit, limits.KillAfterOutput)
	return unread{process.NewBuffer(limits.KeepOutput, whole.Overflow().Stdout), whole}
}

// take returns the two ends, and writes the whole to overflow if there is more. The file is then removed.
func (u unread) take(overflow io.Writer) call.Output {
	defer u.whole.Close()
	output := u.Output()
	u.whole.CopyText(overflow)
	if u.whole.Partial {
		// How a job ended matters most, so the end is kept too.
		fmt.Fprintf(overflow, "\n[Of %d bytes, only the first %d and these last ones were kept.]\n%s", u.Size(), u.whole.Limit, output.Tail)
	}
	return output
}
