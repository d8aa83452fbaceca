package store

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Record describes a stored revision.
type Record struct {
	FormatVersion int       `json:"formatVersion"`
	Number        int64     `json:"revision"`
	Digest        string    `json:"digest"`
	Tools         int       `json:"tools"`
	Created       time.Time `json:"created"`
	// Parts name the pieces of the revision's canonical bytes, in order.
	Parts []string `json:"parts"`
}

// History is a policy's stored revisions, oldest first.
type History []Record

// Latest returns the newest record, or the zero one.
func (h History) Latest() Record {
	if len(h) == 0 {
		return Record{}
	}
	return h[len(h)-1]
}

// Number returns the record with a number.
func (h History) Number(number int64) (Record, bool) {
	index := slices.IndexFunc(h, func(r Record) bool { return r.Number == number })
	if index < 0 {
		return Record{}, false
	}
	return h[index], true
}

// With returns the history and those of records whose numbers it lacks.
func (h History) With(records ...Record) History {
	joined := slices.Clone(h)
	for _, record := range records {
		if _, known := joined.Number(record.Number); !known {
			joined = append(joined, record)
		}
	}
	slices.SortFunc(joined, func(a, b Record) int { return cmp.Compare(a.Number, b.Number) })
	return joined
}

// shortDigestLength is "sha256:" and the fewest digits that name a revision.
const shortDigestLength = len("sha256:") + 12

// ShortDigest returns the shortest start of a digest that Find takes.
func ShortDigest(digest string) string { return digest[:min(len(digest), shortDigestLength)] }

// Find returns the revision that a number, or the start of a digest, names.
// After a revert several have one digest, and it returns the newest.
func (h History) Find(reference string) (Record, error) {
	isDigest := strings.HasPrefix(reference, "sha256:") && len(reference) >= shortDigestLength
	number, err := strconv.ParseInt(reference, 10, 64)
	if err != nil && !isDigest {
		return Record{}, fmt.Errorf("%q is not a revision: write its number, or sha256: and at least 12 digits of its digest", reference)
	}
	for _, record := range slices.Backward(h) {
		if record.Number == number || isDigest && strings.HasPrefix(record.Digest, reference) {
			return record, nil
		}
	}
	return Record{}, fmt.Errorf("revision %s is not in the history, which holds %s", reference, h.numbers())
}

// numbers lists the history in runs, as in "2, 7 to 9".
func (h History) numbers() string {
	var runs []string
	for first, last := 0, 0; first < len(h); first = last + 1 {
		for last = first; last+1 < len(h) && h[last+1].Number == h[last].Number+1; {
			last++
		}
		run := strconv.FormatInt(h[first].Number, 10)
		if last > first {
			run += fmt.Sprintf(" to %d", h[last].Number)
		}
		runs = append(runs, run)
	}
	return cmp.Or(strings.Join(runs, ", "), "none")
}
