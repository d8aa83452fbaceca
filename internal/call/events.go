package call

import "sync"

// Events receives news of a call while it runs. It is never nil, must not
// block, and is not called after the call has returned.
type Events func(Event)

// NoEvents is for a caller that wants only the result.
func NoEvents(Event) {}

// Event is news of a call that is still running: either progress or output.
type Event struct {
	// Progress counts the work done, out of Total if that is known.
	Progress float64 `json:"progress,omitzero"`
	Total    float64 `json:"total,omitzero"`
	Message  string  `json:"message,omitempty"`

	// Stream is Stdout or Stderr for an event that has Output, which is as the command wrote it.
	Stream Kind   `json:"stream,omitempty"`
	Output string `json:"output,omitempty"`
	// Omitted counts the bytes of output, on either stream, that were dropped just before this.
	Omitted int64 `json:"omitted,omitzero"`
}

const (
	// maxRelayed is how many bytes of events wait for a slow reader.
	maxRelayed = 1 << 20
	// eventOverhead is about what an event costs beside its text.
	eventOverhead = 128
	// maxMerged is the size up to which waiting output is joined into one event.
	maxMerged = 4 << 10
)

// Relay hands events to a function that may block, on a goroutine that runs
// only while there are any. When too many wait, it drops the oldest.
type Relay struct {
	send    func(Event)
	sending sync.WaitGroup

	mu      sync.Mutex
	waiting []Event
	bytes   int
	active  bool
	// omitted is the output that was dropped, which the next output reports.
	omitted int64
}

// NewRelay returns a relay that calls send for one event at a time, in order.
func NewRelay(send func(Event)) *Relay { return &Relay{send: send} }

// Add is an Events.
func (r *Relay) Add(event Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := len(r.waiting) - 1; last >= 0 && event.continues(r.waiting[last]) {
		r.waiting[last].Output += event.Output
		r.bytes += len(event.Output)
	} else {
		r.waiting = append(r.waiting, event)
		r.bytes += event.size()
	}
	for r.bytes > maxRelayed && len(r.waiting) > 1 {
		dropped := r.pop()
		r.omitted += dropped.Omitted + int64(len(dropped.Output))
	}
	if !r.active {
		r.active = true
		r.sending.Go(func() {
			for event, ok := r.next(); ok; event, ok = r.next() {
				r.send(event)
			}
		})
	}
}

// Wait returns when every event has been sent or dropped. Add must not be called meanwhile.
func (r *Relay) Wait() { r.sending.Wait() }

func (r *Relay) next() (event Event, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.active = len(r.waiting) > 0; !r.active {
		return Event{}, false
	}
	if event = r.pop(); event.Stream != "" {
		event.Omitted, r.omitted = event.Omitted+r.omitted, 0
	}
	return event, true
}

func (r *Relay) pop() Event {
	event := r.waiting[0]
	clear(r.waiting[:1])
	r.waiting = r.waiting[1:]
	r.bytes -= event.size()
	return event
}

func (e Event) size() int { return eventOverhead + len(e.Message) + len(e.Output) }

func (e Event) continues(last Event) bool {
	return e.Stream != "" && e.Stream == last.Stream && e.Omitted == 0 && len(last.Output)+len(e.Output) <= maxMerged
}
