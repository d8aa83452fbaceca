package review

import (
	"slices"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
)

// keptAcceptances is how many values of accept a revert can go back to.
const keptAcceptances = 5

// Record is what an import remembers. Listings are named by their digests.
type Record struct {
	// Latest is the last listing that the source gave.
	Latest string `json:"latest"`
	// Acceptances end with the one in force.
	Acceptances []Acceptance `json:"acceptances,omitempty"`
}

// Acceptance is the listing that was in force while the import's accept had some value.
type Acceptance struct {
	Accept  string `json:"accept,omitempty"`
	Listing string `json:"listing"`
}

// Accepted returns the listing in force, or "" if there is none yet.
func (r Record) Accepted() string {
	if len(r.Acceptances) == 0 {
		return ""
	}
	return r.Acceptances[len(r.Acceptances)-1].Listing
}

// Listings returns all that the record names.
func (r Record) Listings() []string {
	digests := []string{r.Latest}
	for _, a := range r.Acceptances {
		digests = append(digests, a.Listing)
	}
	return digests
}

// Next returns the record once the source has given a listing, or the import has been edited.
// The first listing is trusted, unless accept says that another was expected.
func (r Record) Next(spec *v1alpha1.Import, latest string) Record {
	isFirst := r.Latest == ""
	r.Latest = latest
	if spec.Updates == v1alpha1.UpdatesAutomatic || spec.Accept == latest || isFirst && spec.Accept == "" {
		return r.with(Acceptance{spec.Accept, latest})
	}
	for _, earlier := range slices.Backward(r.Acceptances) {
		if earlier.Accept == spec.Accept || earlier.Listing == spec.Accept {
			return r.with(Acceptance{spec.Accept, earlier.Listing})
		}
	}
	return r
}

func (r Record) with(a Acceptance) Record {
	r.Acceptances = slices.DeleteFunc(slices.Clone(r.Acceptances), func(other Acceptance) bool { return other.Accept == a.Accept })
	r.Acceptances = append(r.Acceptances, a)
	r.Acceptances = r.Acceptances[max(0, len(r.Acceptances)-keptAcceptances):]
	return r
}
