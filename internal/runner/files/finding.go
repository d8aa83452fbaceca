package files

// finding is something that a walk has for the reply.
type finding struct {
	kind   findingKind
	path   string
	number int
	text   []byte
	err    error
}

type findingKind int

const (
	match findingKind = iota
	// These two are a match's context.
	lineBefore
	lineAfter
	// gap comes before lines that do not follow on from the last ones shown.
	gap
	// cutLine is a file with a line that was not searched whole.
	cutLine
	// partEnd has the count of lines in a part of a file, or the error that cut it short.
	partEnd
	// unreadable is a file or directory that could not be read whole.
	unreadable
)
