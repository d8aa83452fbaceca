package main

import (
	"context"
	"slices"
	"sync"
	"time"
)

// sample is one piece of work that was checked and found right.
type sample struct {
	// took ends with the reply's last byte: checking is not timed.
	took  time.Duration
	bytes int
	// tools counts the definitions in the reply.
	tools int
	// peakMemory is set by work that is a process of its own.
	peakMemory int64
}

// attempt does the work once.
type attempt func(context.Context) (sample, error)

// contender is one way of doing some work. Toolcrib's comes first.
type contender struct {
	name string
	// pid leads the processes whose memory is reported, if it is set.
	pid int
	// hideMemory hides the peak memory of the samples.
	hideMemory bool
	// connect returns a client, which lasts until the context ends.
	connect func(context.Context) (attempt, error)
}

// withSetup returns a contender that calls setup, untimed, before each piece of work.
func (c contender) withSetup(setup func(context.Context) error) contender {
	connect := c.connect
	c.connect = func(ctx context.Context) (attempt, error) {
		try, err := connect(ctx)
		return func(ctx context.Context) (sample, error) {
			if err := setup(ctx); err != nil {
				return sample{}, err
			}
			return try(ctx)
		}, err
	}
	return c
}

// sequential returns a contender for work that only one client does.
func sequential(name string, pid int, work attempt) contender {
	return contender{name: name, pid: pid, connect: func(context.Context) (attempt, error) { return work, nil }}
}

// turns is how many times each contender is timed, so that a change in the machine's load falls on all alike.
const turns = 10

// measurement is a contender's clients, and what they have measured so far.
type measurement struct {
	contender
	clients []attempt
	samples []sample
	elapsed time.Duration
	err     error
}

// compare times the contenders in turn, and reports a row for each.
func (s *suite) compare(ctx context.Context, work string, clients int, contenders []contender) {
	if !s.wants(ctx, work) {
		return
	}
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	measurements := make([]*measurement, len(contenders))
	for i, c := range contenders {
		measurements[i] = newMeasurement(ctx, c, clients)
	}
	// The first turn warms connections and caches, and is not counted.
	for turn := range turns + 1 {
		for _, m := range measurements {
			if turn == 1 {
				m.samples, m.elapsed = nil, 0
			}
			// Slow work stops early, once it has the three samples that a median needs.
			if m.err == nil && (m.elapsed < 2*s.duration || len(m.samples) < 3) {
				m.takeTurn(ctx, s.duration/turns)
			}
		}
	}
	rows := make([]row, len(measurements))
	for i, m := range measurements {
		rows[i] = m.summarize()
	}
	s.report.print(s.size, work, clients, rows)
}

func (s *suite) wants(ctx context.Context, work string) bool {
	return ctx.Err() == nil && s.only.MatchString(work)
}

func newMeasurement(ctx context.Context, c contender, clients int) *measurement {
	m := &measurement{contender: c, clients: make([]attempt, clients)}
	for i := 0; i < clients && m.err == nil; i++ {
		m.clients[i], m.err = c.connect(ctx)
	}
	return m
}

// turnTimeout bounds one turn, so that a contender that hangs fails alone.
const turnTimeout = 2 * time.Minute

// takeTurn has each client work at least once, and on until the time is up.
func (m *measurement) takeTurn(ctx context.Context, length time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, turnTimeout)
	defer cancel()
	samples, failures := make([][]sample, len(m.clients)), make([]error, len(m.clients))
	started := time.Now()
	var working sync.WaitGroup
	for i, try := range m.clients {
		working.Go(func() {
			for failures[i] == nil && (samples[i] == nil || time.Since(started) < length) {
				var s sample
				s, failures[i] = try(ctx)
				samples[i] = append(samples[i], s)
			}
		})
	}
	working.Wait()
	m.elapsed += time.Since(started)
	m.samples = append(m.samples, slices.Concat(samples...)...)
	if i := slices.IndexFunc(failures, func(err error) bool { return err != nil }); i >= 0 {
		m.err = failures[i]
	}
}

// summarize gives no figure at all for a contender that failed even once.
func (m *measurement) summarize() row {
	r := row{who: m.name, err: m.err, count: len(m.samples)}
	if m.err != nil {
		return r
	}
	times := make([]time.Duration, len(m.samples))
	for i, s := range m.samples {
		times[i], r.memory.all = s.took, max(r.memory.all, s.peakMemory)
		r.bytes += float64(s.bytes) / float64(r.count)
		r.tools += float64(s.tools) / float64(r.count)
	}
	slices.Sort(times)
	r.median = times[len(times)/2]
	// Of fewer samples, the 99th percentile would be only the slowest.
	if len(times) > 100 {
		r.p99 = times[len(times)*99/100]
	}
	if m.pid != 0 {
		r.memory = memoryOf(m.pid)
	} else if m.hideMemory {
		r.memory = memory{}
	}
	return r
}

// processGroup is a set of processes whose memory is reported together.
type processGroup struct {
	name string
	pids []int
}

func (s *suite) compareMemory(ctx context.Context, work string, groups []processGroup) {
	if !s.wants(ctx, work) {
		return
	}
	rows := make([]row, len(groups))
	for i, g := range groups {
		rows[i] = row{who: g.name, memory: memoryOf(g.pids...)}
	}
	s.report.print(s.size, work, 0, rows)
}
