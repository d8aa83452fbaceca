package workspace

import "sync"

// Writes tracks the calls that may change a directory, or the state of an MCP
// server, so that a cache can tell whether what it read is still true.
type Writes struct {
	mu sync.Mutex
	// epoch rises at the start and at the end of each write.
	epoch   uint64
	running int
}

// Begin notes the start of a write, and returns the function that notes its end.
func (w *Writes) Begin() (end func()) {
	w.add(+1)
	return func() { w.add(-1) }
}

func (w *Writes) add(n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.epoch++
	w.running += n
}

// Epoch is taken before a read, for NoneSince.
func (w *Writes) Epoch() uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.epoch
}

// NoneSince reports whether no write has been under way since the epoch was taken.
func (w *Writes) NoneSince(epoch uint64) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.epoch == epoch && w.running == 0
}
