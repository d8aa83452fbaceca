package call

import (
	"encoding/json"
	"time"
)

// AuditEvent marks the audit log's lines among a runner's others.
const AuditEvent = "audit"

// JobEvent marks the record of a job, which a runner lists with its calls and does not log.
const JobEvent = "job"

// Verdict is what the rules, and any person whom they asked, made of a call.
type Verdict string

// The verdicts. A call that ended before the rules saw it has none.
const (
	VerdictAllowed  Verdict = "allowed"
	VerdictDenied   Verdict = "denied"
	VerdictPending  Verdict = "pending"
	VerdictApproved Verdict = "approved"
)

// Record is what a runner knows of a call. Once that has ended, it is a line of the audit log.
type Record struct {
	// Time is when the call came.
	Time   time.Time `json:"time"`
	Event  string    `json:"event"`
	ID     string    `json:"id,omitempty"`
	Runner string    `json:"runner,omitempty"`

	// These are verified, and absent for a request whose token is refused.
	Policy         string `json:"policy,omitempty"`
	Namespace      string `json:"namespace,omitempty"`
	ServiceAccount string `json:"serviceAccount,omitempty"`
	User           string `json:"user,omitempty"`
	UserID         string `json:"userID,omitempty"`
	Pod            string `json:"pod,omitempty"`
	PodUID         string `json:"podUID,omitempty"`
	Session        string `json:"session,omitempty"`
	SessionID      string `json:"sessionID,omitempty"`

	Tool   string `json:"tool,omitempty"`
	Digest string `json:"digest,omitempty"`
	// Via is ViaFiles for a transfer, and "resources/read" for reading what a result linked to.
	Via string `json:"via,omitempty"`
	// Command is the start of a job's command. Only a JobEvent has it.
	Command string `json:"command,omitempty"`

	Decision  Verdict `json:"decision,omitempty"`
	Rule      string  `json:"rule,omitempty"`
	Approval  string  `json:"approval,omitempty"`
	DecidedBy string  `json:"decidedBy,omitempty"`

	// Status is the call's Status, or its error's Code. It is empty until the call has ended.
	Status string `json:"status,omitempty"`
	// Reason says why a request was refused, a rule failed or a call was cancelled.
	Reason     string  `json:"reason,omitempty"`
	ExitCode   *int    `json:"exitCode,omitempty"`
	Job        string  `json:"job,omitempty"`
	Cached     bool    `json:"cached,omitzero"`
	DurationMs float64 `json:"durationMs"`

	// ArgumentsCut says that Arguments, which the policy asks for, were too long to give whole.
	ArgumentsCut bool            `json:"argumentsCut,omitzero"`
	Arguments    json.RawMessage `json:"arguments,omitzero"`
}
