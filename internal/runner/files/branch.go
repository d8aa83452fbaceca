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
	// A walk makes no new branch while it holds more than maxHeld names. Each level and each branch
	// counts as fixedCost names, which also bounds the open descriptors and the queued findings.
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
	// levels are what the branch is in the middle of, the outermost first.
	levels []*level
}

// level is the steps from next to end of some work, such as the entries of a directory.
type level struct {
	step      func(*branch, int)
	next, end int
	// given has the findings of each branch that took some of the steps, the last steps first.
	given []chan *finding
}

// run calls step with each number below steps, here or in other branches. When it returns, all have ended.
func (b *branch) run(steps int, step func(*branch, int)) { b.finish(&level{step: step, end: steps}) }

func (b *branch) finish(l *level) {
	b.held.Add(fixedCost)
	defer b.held.Add(-fixedCost)
	b.levels = append(b.levels, l)
	for l.next < l.end && b.ctx.Err() == nil {
		i := l.next
		l.next++
		b.split()
		l.step(b, i)
	}
	b.levels = b.levels[:len(b.levels)-1]
	for _, findings := range slices.Backward(l.given) {
		b.join(findings)
	}
}

// split starts a branch if a core is idle. It takes from the outermost level, where a step is likely the most work.
func (b *branch) split() {
	busy := working.Load()
	// Listing a single directory is too little work to share.
	if busy >= b.cores || b.depth == 1 || b.held.Load() > maxHeld {
		return
	}
	i := slices.IndexFunc(b.levels, func(l *level) bool { return l.next < l.end })
	if i < 0 || !working.CompareAndSwap(busy, busy+1) {
		return
	}
	l, findings := b.levels[i], make(chan *finding, maxAhead)
	later := &level{step: l.step, next: (l.next + l.end) / 2, end: l.end}
	l.end, l.given = later.next, append(l.given, findings)
	b.held.Add(fixedCost)
	other := &branch{walker: b.walker, emit: func(f finding) error {
		findings <- &f
		return b.ctx.Err()
	}}
	go func() {
		defer close(findings)
		defer working.Add(-1)
		other.finish(later)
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
