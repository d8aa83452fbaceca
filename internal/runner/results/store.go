// Package results keeps the whole of results that were cut, in files, and reads parts of them.
package results

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/toolcrib/toolcrib/internal/call"
)

// Size is an amount of kept results.
type Size struct {
	Results int
	Bytes   int64
}

func (s Size) exceeds(limit Size) bool { return s.Results > limit.Results || s.Bytes > limit.Bytes }

// Limits bound a Store.
type Limits struct {
	// Result is the most bytes that are kept of one.
	Result         int64
	Session, Total Size
}

// DefaultLimits are those of a runner.
var DefaultLimits = Limits{Result: 64 << 20, Session: Size{200, 256 << 20}, Total: Size{10_000, 1 << 30}}

// Store holds each session's latest results. It is safe for concurrent use.
type Store struct {
	dir    string
	limits Limits

	mu       sync.Mutex
	sessions map[string]*session
	parties  map[string]*party
	total    Size
}

type session struct {
	// kept has the least recently used first.
	kept  []*Kept
	size  Size
	party *party
}

// party is all of a user's sessions, or one session that has no user.
type party struct {
	id   string
	size Size
}

// Kept is a result in a Store.
type Kept struct {
	// Tool is the tool that gave it.
	Tool  string
	Files Files
	id    string
	bytes int64
}

// ownPrefix starts the directories of this process's stores, of which one may still be finishing its calls.
var ownPrefix = "results-" + rand.Text()

// NewStore makes a directory in parent, and removes those that earlier processes left there.
func NewStore(parent string, limits Limits) (*Store, error) {
	entries, err := os.ReadDir(parent)
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, "results-") && !strings.HasPrefix(name, ownPrefix) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(parent, name)))
		}
	}
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(parent, ownPrefix)
	return &Store{dir: dir, limits: limits, sessions: map[string]*session{}, parties: map[string]*party{}}, err
}

// Keep takes over a draft's files, and returns their ID. Older results are dropped to make room.
func (s *Store) Keep(caller call.Caller, tool string, d *Draft) (id string, err error) {
	if err := d.Err(); err != nil {
		return "", err
	}
	random := make([]byte, 5)
	_, _ = rand.Read(random) // It never fails.
	kept := &Kept{Tool: tool, Files: d.Files(), id: hex.EncodeToString(random), bytes: d.size}
	d.kept = true

	s.mu.Lock()
	defer s.mu.Unlock()
	holder := cmp.Or(s.parties[caller.Party()], &party{id: caller.Party()})
	own := cmp.Or(s.sessions[caller.Session], &session{party: holder})
	s.parties[own.party.id], s.sessions[caller.Session], own.kept = own.party, own, append(own.kept, kept)
	s.count(own, kept, +1)
	for own.size.exceeds(s.limits.Session) {
		s.dropOldest(caller.Session)
	}
	for s.total.exceeds(s.limits.Total) {
		s.dropOldest(s.largest())
	}
	return kept.id, nil
}

// largest returns the largest session of the party that holds the most of whatever is short, so that it cannot push out the others' results.
func (s *Store) largest() (id string) {
	held := func(size Size) int64 {
		if s.total.Results > s.limits.Total.Results {
			return int64(size.Results)
		}
		return size.Bytes
	}
	mostOfParty, most := int64(-1), int64(-1)
	for candidate, session := range s.sessions {
		if ofParty, own := held(session.party.size), held(session.size); ofParty > mostOfParty || ofParty == mostOfParty && own > most {
			id, mostOfParty, most = candidate, ofParty, own
		}
	}
	return id
}

func (s *Store) count(own *session, kept *Kept, sign int) {
	for _, size := range []*Size{&own.size, &own.party.size, &s.total} {
		size.Results += sign
		size.Bytes += int64(sign) * kept.bytes
	}
}

func (s *Store) dropOldest(sessionID string) {
	own := s.sessions[sessionID]
	own.kept[0].Files.remove()
	s.count(own, own.kept[0], -1)
	if own.kept = slices.Delete(own.kept, 0, 1); len(own.kept) == 0 {
		delete(s.sessions, sessionID)
	}
	if own.party.size.Results == 0 {
		delete(s.parties, own.party.id)
	}
}

// Find returns one of the session's own results, or nil. That counts as a use of it.
func (s *Store) Find(sessionID, id string) *Kept {
	s.mu.Lock()
	defer s.mu.Unlock()
	own := cmp.Or(s.sessions[sessionID], &session{})
	i := slices.IndexFunc(own.kept, func(k *Kept) bool { return k.id == id })
	if i < 0 {
		return nil
	}
	kept := own.kept[i]
	own.kept = append(slices.Delete(own.kept, i, i+1), kept)
	return kept
}

// EndSession drops a session's results.
func (s *Store) EndSession(sessionID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.sessions[sessionID] != nil {
		s.dropOldest(sessionID)
	}
}

// Close removes every file.
func (s *Store) Close() { _ = os.RemoveAll(s.dir) }
