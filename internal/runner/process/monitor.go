package process

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/runner/process/tree"
)

// Without privileges there is no cgroup to put a command in, so the limits on
// memory and processes are enforced by sampling, more often as memory gets short.
const (
	shortestPause = 5 * time.Millisecond
	longestPause  = 50 * time.Millisecond
	// fillRate is about how fast one core can touch new memory, in bytes a millisecond.
	fillRate = 4 << 20
)

// monitor samples the running commands, until it finds none.
func (p *Pool) monitor() {
	for pause := shortestPause; !closedWithin(p.closing, pause); {
		p.mu.Lock()
		runs := slices.Collect(maps.Keys(p.running))
		p.monitoring = len(runs) > 0
		p.mu.Unlock()
		if len(runs) == 0 {
			return
		}
		began := time.Now()
		room := enforce(runs, p.defaults.Memory)
		// Sample again before the room can fill up, but do not spend most of a core on sampling.
		pause = min(max(time.Duration(room/fillRate)*time.Millisecond, 4*time.Since(began), shortestPause), longestPause)
	}
}

// sample is the memory of one run. It starts as a quick count that may be too high.
type sample struct {
	run    *run
	memory int64
	exact  bool
}

func (s *sample) refine() {
	if !s.exact {
		s.memory, s.exact = s.run.descendants().ProportionalMemory(), true
	}
}

// descendants is r.tree for other goroutines, which may run before r.leader is set.
func (r *run) descendants() tree.Tree { return tree.Tree{Root: r.supervisor.Process.Pid} }

// enforce stops each run that is over a limit of its own, and more if
// together they hold more than total. It returns the bytes left to the nearest limit.
//
// These stops have no grace period: a command that ignored SIGTERM could use it to fill the pod.
func enforce(runs []*run, total int64) (room int64) {
	room = total
	var samples []sample
	for _, r := range runs {
		r.supervisor.Resume()
		if r.releasingMemory() {
			continue // No other command should be ended for memory that is about to be free.
		}
		limits := r.command.Limits
		usage := r.descendants().Measure(limits.Processes)
		if usage.Processes > limits.Processes {
			r.stop(call.ProcessLimit, fmt.Sprintf("The command was ended for having more than %d processes at once.", limits.Processes), 0)
			continue
		}
		s := sample{run: r, memory: usage.Memory}
		if s.memory > limits.Memory {
			s.refine()
		}
		if s.memory > limits.Memory {
			r.stop(call.MemoryLimit, fmt.Sprintf("The command was ended for using more than %s of memory.", sizeText(limits.Memory)), 0)
			continue
		}
		samples = append(samples, s)
		room, total = min(room, limits.Memory-s.memory), max(total, limits.Memory)
	}
	return min(room, enforceTotal(samples, total))
}

// enforceTotal ends commands until the rest fit in total. Each time it takes the
// largest command of the owner that uses the most.
func enforceTotal(samples []sample, total int64) (room int64) {
	if room = total - sum(samples); room >= 0 {
		return room
	}
	byOwner := map[string]int64{}
	for i := range samples {
		samples[i].refine()
		byOwner[samples[i].run.command.Owner] += samples[i].memory
	}
	for room = total - min(sum(samples), tree.MemoryInUse()); room < 0; {
		victim := slices.MaxFunc(samples, func(a, b sample) int {
			return cmp.Or(cmp.Compare(byOwner[a.run.command.Owner], byOwner[b.run.command.Owner]), cmp.Compare(a.memory, b.memory))
		})
		victim.run.stop(call.MemoryLimit, fmt.Sprintf(
			"The runner's commands together used more than %s of memory. Yours used the most, so the largest of them was ended.",
			sizeText(total)), 0)
		byOwner[victim.run.command.Owner] -= victim.memory
		room += victim.memory
		samples = slices.DeleteFunc(samples, func(s sample) bool { return s.run == victim.run })
	}
	return room
}

func sum(samples []sample) (memory int64) {
	for _, s := range samples {
		memory += s.memory
	}
	return memory
}
