package compile

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// batch is how many tools a worker takes at a time. Fewer are not worth a goroutine.
const batch = 64

// forEach calls do with each index below n, on every processor.
func forEach(n int, do func(i int)) {
	var taken atomic.Int64
	work := func() {
		for start := int(taken.Add(batch)) - batch; start < n; start = int(taken.Add(batch)) - batch {
			for i := start; i < min(start+batch, n); i++ {
				do(i)
			}
		}
	}
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0)-1, n/batch) {
		workers.Go(work)
	}
	work()
	workers.Wait()
}
