package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"hash/crc32"
)

const (
	// usualPartBytes is the mean size of a part before compression, and so about what an edit costs.
	usualPartBytes = 256 << 10
	// maxPartBytes fits a ConfigMap even if it does not compress at all.
	maxPartBytes = 1000 << 10
)

// part is a piece of a revision's bytes, named by its content.
type part struct {
	id    string
	plain []byte
}

// split cuts data after some of its lines. Each line decides that by its own
// hash, wherever it stands, so adding, changing or removing a tool leaves the
// other parts as they were, to be shared with earlier revisions.
func split(data []byte) []part {
	var parts []part
	start, end := 0, 0
	cut := func(at int) {
		sum := sha256.Sum256(data[start:at])
		parts = append(parts, part{id: hex.EncodeToString(sum[:16]), plain: data[start:at]})
		start = at
	}
	for line := range bytes.Lines(data) {
		if end > start && end+len(line)-start > maxPartBytes {
			cut(end)
		}
		end += len(line)
		for end-start > maxPartBytes {
			cut(start + maxPartBytes)
		}
		if int(crc32.ChecksumIEEE(line)%usualPartBytes) < len(line) {
			cut(end)
		}
	}
	if end > start {
		cut(end)
	}
	return parts
}
