package call

import "time"

// LogEvent marks the call log's lines among a gateway's others.
const LogEvent = "tool_call"

// ManualSession marks in the log the calls that a person makes with `toolcrib call`. They run in the pod's own session.
const ManualSession = "toolcrib-call"

// ViaFiles marks in the log a download or an upload, which no model asked for.
const ViaFiles = "/v1/files"

// LogLine is a line of the call log. It never holds arguments or output.
type LogLine struct {
	Time     time.Time `json:"time"`
	Event    string    `json:"event"`
	Policy   string    `json:"policy"`
	Revision int64     `json:"revision"`
	Session  string    `json:"session"`
	// User has sessions of their own, whatever their names.
	User          string `json:"user,omitempty"`
	Model         string `json:"model"`
	ContextWindow int    `json:"contextWindow"`
	Tool          string `json:"tool"`
	// Via is the gateway's tool through which Tool was called, if any, or ViaFiles.
	Via string `json:"via,omitempty"`
	// Status is the call's Status, or its error's Code.
	Status     string  `json:"status"`
	DurationMs float64 `json:"durationMs"`
}
