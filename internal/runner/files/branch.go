package files

import (
	"slices"
	"sync/atomic"
)

const (
	// maxCores bounds the files that are read at once, each with its own buffer and DFA.
	maxCores = 8
	// maxAhead is how many findings a branch may have before those ahead of it are done.
	maxAhead = 1024
	// A walk makes no new branch while it holds more than maxHeld names. Each open directory and each
	// branch counts as fixedCost more, which bounds the descriptors, and the findings that wait.
	maxHeld   = 4 * maxBatch
	fixedCost = maxHeld / 128
)

// working counts the branches of all walks that are not waiting for another. So calls
// that run at once share the cores, and a busy runner does no work ahead of need.
var working atomic.Int32

// branch is the part of a walk that one goroutine does. When a core is idle, it gives the later half of its work to a new
// branch, and passes on that one's findings after its own. The order is thus the same however the work was split.
type branch struct {
	*walker
	// emit returns an error once the walk has stopped.
	emit func(finding) error
	// levels are the directories that the branch is in, the outermost first.
	levels []*level
}

// level is what is left to do of a batch of entries.
type level struct {
	dir  *directory
	rest []dirent
	// given has the findings of each branch that took some of the entries, the last entries first.
	given []chan *finding
}

// run walks entries of dir. When it returns, no other branch uses dir on its behalf.
func (b *branch) run(dir *directory, entries []dirent) {
	cost := int64(fixedCost + len(entries))
	b.held.Add(cost)
	defer b.held.Add(-cost)
	l := &level{dir: dir, rest: entries}
	b.levels = append(b.levels, l)
	for len(l.rest) > 0 && b.ctx.Err() == nil {
		next := l.rest[0]
		l.rest = l.rest[1:]
		b.split()
		b.step(dir, next)
	}
	b.levels = b.levels[:len(b.levels)-1]
	for _, findings := range slices.Backward(l.given) {
		b.join(findings)
	}
}

// split starts a branch if a core is idle. It takes from the outermost level, where an entry is likely the most work.
func (b *branch) split() {
	busy := working.Load()
	// Listing a single directory is too little work to share.
	if busy >= b.cores || b.depth == 1 || b.held.Load() > maxHeld {
		return
	}
	i := slices.IndexFunc(b.levels, func(l *level) bool { return len(l.rest) > 0 })
	if i < 0 || !working.CompareAndSwap(busy, busy+1) {
		return
	}
	l, findings := b.levels[i], make(chan *finding, maxAhead)
	later := l.rest[len(l.rest)/2:]
	l.rest, l.given = l.rest[:len(l.rest)/2], append(l.given, findings)
	b.held.Add(fixedCost)
	other := &branch{walker: b.walker, emit: func(f finding) error {
		findings <- &f
		return b.ctx.Err()
	}}
	go func() {
		defer close(findings)
		defer working.Add(-1)
		other.run(l.dir, later)
	}()
}

// join passes on another branch's findings until it ends. It does so even after the walk has stopped, or that branch could block.
func (b *branch) join(findings <-chan *finding) {
	working.Add(-1)
	defer working.Add(1)
	for f := range findings {
		_ = b.emit(*f)
	}
	b.held.Add(-fixedCost)
}
