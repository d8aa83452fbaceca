package store

import (
	"errors"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
)

// Loaded is a revision with its record. Content is nil if there is no such revision, or if it cannot be read.
type Loaded struct {
	Record
	Content *compile.Revision
}

// State is where a policy is in its history.
type State struct {
	History        History
	Latest, Served Loaded
	// PinError says why the policy's pin is not in force.
	PinError error
}

// Resolve decides which revision a policy serves, for the operator and the
// command line alike. It calls read for the content of each that it needs.
func Resolve(policy *v1alpha1.ToolTierPolicy, history History, read func(Record) (*compile.Revision, error)) (State, error) {
	// An unreadable revision is a state to report. Any other failure may be temporary, and is returned.
	var failure error
	load := func(record Record) (loaded Loaded, err error) {
		if loaded.Record = record; record.Number == 0 {
			return loaded, nil
		}
		if loaded.Content, err = read(record); err != nil && !errors.Is(err, ErrUnreadable) {
			failure = err
		}
		return loaded, err
	}
	s := State{History: history}
	s.Latest, _ = load(history.Latest())
	if policy.Spec.PinnedRevision == "" {
		s.Served = s.Latest
		return s, failure
	}
	record, err := history.Find(policy.Spec.PinnedRevision)
	if err == nil {
		s.Served, err = load(record)
	}
	if err != nil {
		// Whoever sets a pin does not want the latest revision, so a bad pin keeps the one that is served.
		record, _ = history.Number(policy.Status.Revision)
		s.PinError = err
		s.Served, _ = load(record)
	}
	return s, failure
}
