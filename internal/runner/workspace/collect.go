package workspace

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	// listingLag allows for the difference between the operator's clock and the
	// API server's. The operator lists once more two minutes after a pod has gone.
	listingLag = 90 * time.Second
	// retryInterval is when a directory that was in use, or would not go, is looked at again.
	retryInterval = 30 * time.Second
)

// census is the namespace's agent pods at one moment.
type census struct {
	// uids is sorted.
	uids []string
	asOf time.Time
}

func (c census) has(uid string) bool {
	_, found := slices.BinarySearch(c.uids, uid)
	return found
}

const (
	lifeRecord = "pod.json"
	// trashDir takes a directory in one step, however long its removal takes.
	trashDir = ".toolcrib-trash"
)

// life is what proves that a pod existed: a census that listed it, or else its token.
type life struct {
	ListedAt time.Time `json:"listedAt,omitzero"`
	IssuedAt time.Time `json:"issuedAt,omitzero"`
}

// endedBy reports whether a census that lacks the pod proves it gone. An older
// one, which a lagging replica may hold, proves nothing.
func (l life) endedBy(c census) bool {
	if !l.ListedAt.IsZero() {
		return c.asOf.After(l.ListedAt)
	}
	return c.asOf.After(l.IssuedAt.Add(listingLag))
}

// SetPods says which pods existed at asOf. The directories of those that have
// gone are removed in the background.
func (m *Manager) SetPods(uids []string, asOf time.Time) {
	m.mu.Lock()
	m.census = census{uids: slices.Sorted(slices.Values(uids)), asOf: asOf}
	m.mu.Unlock()
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

func (m *Manager) collect() {
	ticker := time.NewTicker(retryInterval)
	defer ticker.Stop()
	for {
		select {
		case <-m.background.Done():
			return
		case <-m.changed:
		case <-ticker.C:
		}
		if err := m.sweep(); err != nil {
			m.options.Logger.Warn("cannot remove the workspace of a pod that has gone", "error", err)
		}
	}
}

func (m *Manager) sweep() error {
	census := m.latestCensus()
	if census.asOf.IsZero() {
		return nil
	}
	trash := filepath.Join(m.options.Root, trashDir)
	err := forEach(m.podDir(""), func(uid string) error { return m.review(uid, census, trash) })
	m.forgetRemoved()
	return errors.Join(err, forEach(trash, func(name string) error { return removeTree(filepath.Join(trash, name)) }))
}

// forEach goes on after a failure. A file that is missing was another replica's to remove.
func forEach(dir string, visit func(name string) error) error {
	entries, err := os.ReadDir(dir)
	failures := []error{err}
	for _, entry := range entries {
		failures = append(failures, visit(entry.Name()))
	}
	return errors.Join(slices.DeleteFunc(failures, func(err error) bool { return errors.Is(err, fs.ErrNotExist) })...)
}

// review notes that a pod is listed, or moves its directories to the trash if it has gone.
func (m *Manager) review(uid string, census census, trash string) error {
	dir := m.podDir(uid)
	// A claim may have had a directory of this name already, and what we did not make is not ours to remove.
	var l life
	if err := readRecord(dir, lifeRecord, &l); err != nil || l == (life{}) {
		return err
	}
	if census.has(uid) {
		if l.ListedAt.IsZero() {
			return writeRecord(dir, lifeRecord, life{ListedAt: census.asOf})
		}
		return nil
	}
	if !l.endedBy(census) {
		return nil
	}
	if err := os.MkdirAll(trash, dirMode); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if s := m.pods[uid]; s != nil && s.users > 0 {
		return nil
	}
	return os.Rename(dir, filepath.Join(trash, rand.Text()))
}

// forgetRemoved drops the pods whose directories this replica or another has removed.
func (m *Manager) forgetRemoved() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for uid, s := range m.pods {
		if s.users == 0 && !m.census.has(uid) && !isDir(s.base) {
			delete(m.pods, uid)
			m.options.Forget(uid)
		}
	}
}
