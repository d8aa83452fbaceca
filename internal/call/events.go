package call

// Events receives news of a call while it runs. It is never nil, must not
// block, and is not called after the call has returned.
type Events func(Event)

// NoEvents is for a caller that wants only the result.
func NoEvents(Event) {}

// Event is news of a call that is still running.
type Event struct {
	// Progress counts the work done, out of Total if that is known.
	Progress float64 `json:"progress,omitzero"`
	Total    float64 `json:"total,omitzero"`
	Message  string  `json:"message,omitempty"`
}
