package snapshot

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// MaxFileBytes is the most that the files of one ConfigMap may hold together.
const MaxFileBytes = 1 << 20

// maxPlainBytes bounds what one part may expand to.
const maxPlainBytes = 64 << 20

// ErrTooLarge means that the data does not fit the slots that pods mount.
var ErrTooLarge = errors.New("too large for the slots that pods mount")

// Files maps file names to their content.
type Files map[string][]byte

// Series is a set of numbered parts, each of which has a slot of its own.
type Series struct {
	Name string
	// Slots can never grow for a series, because running pods mount a fixed list.
	Slots int
}

// The series of parts.
var (
	CatalogueSeries = Series{Name: "catalogue", Slots: 4}
	VectorSeries    = Series{Name: "vectors", Slots: 16}
	GrantSeries     = Series{Name: "grants", Slots: 8}
)

// partSuffix ends the file name of every part: zstd-compressed JSON lines.
const partSuffix = ".jsonl.zst"

// Slot names the slot of a part, such as "catalogue-0".
func (s Series) Slot(index int) string { return fmt.Sprintf("%s-%d", s.Name, index) }

// SlotOf returns the slot that a part's file belongs in, or false if the file is not a part.
func SlotOf(file string) (string, bool) { return strings.CutSuffix(file, partSuffix) }

// Record is one line of a part. Its key decides which part that is, so that
// changing one record rewrites one part.
type Record struct {
	Key  string
	JSON []byte
}

// Packer splits records into compressed parts. It remembers its last result,
// so keep one for each series that is published again and again. The zero
// value is ready; it is not safe for concurrent use.
type Packer struct {
	// compressed is keyed by the digest of the plain text.
	compressed map[string][]byte
}

// Pack returns as few parts as hold the records, which keep their order within a part.
func (p *Packer) Pack(series Series, records []Record) (Files, error) {
	known := p.compressed
	p.compressed = map[string][]byte{}
	if len(records) == 0 {
		return Files{}, nil
	}
	for count := 1; count <= series.Slots; count *= 2 {
		if files, fits := p.packInto(series, spread(records, count), known); fits {
			return files, nil
		}
	}
	return nil, fmt.Errorf("%d records of %s are %w (%d of 1 MiB each, compressed)",
		len(records), series.Name, ErrTooLarge, series.Slots)
}

// comfortablePlainBytes is the part size above which a free slot is used even
// if the part would compress to fit: smaller parts make an edit cheaper.
const comfortablePlainBytes = 1 << 20

func (p *Packer) packInto(series Series, parts [][]Record, known map[string][]byte) (Files, bool) {
	limit := comfortablePlainBytes
	if len(parts) == series.Slots {
		limit = maxPlainBytes
	}
	if slices.ContainsFunc(parts, func(part []Record) bool { return plainSize(part) > limit }) {
		return nil, false
	}
	files := Files{}
	for index, part := range parts {
		// Most parts have not changed, and are only hashed.
		hash := sha256.New()
		writeLines(hash, part)
		digest := string(hash.Sum(nil))
		data, ok := known[digest]
		if !ok {
			plain := bytes.NewBuffer(make([]byte, 0, plainSize(part)))
			writeLines(plain, part)
			data = Compress(plain.Bytes())
		}
		if len(data) > MaxFileBytes {
			return nil, false
		}
		p.compressed[digest] = data
		files[series.Slot(index)+partSuffix] = data
	}
	return files, true
}

// writeLines needs a writer that cannot fail.
func writeLines(w io.Writer, records []Record) {
	newline := []byte{'\n'}
	for _, record := range records {
		_, _ = w.Write(record.JSON)
		_, _ = w.Write(newline)
	}
}

func spread(records []Record, count int) [][]Record {
	parts := make([][]Record, count)
	for _, record := range records {
		hash := fnv.New32a()
		_, _ = hash.Write([]byte(record.Key))
		// FNV's low bits depend only on the low bits of each byte.
		index := int(hash.Sum32()>>16) % count
		parts[index] = append(parts[index], record)
	}
	return parts
}

func plainSize(records []Record) int {
	size := 0
	for _, record := range records {
		size += len(record.JSON) + 1
	}
	return size
}

var encoder = sync.OnceValue(func() *zstd.Encoder {
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true))
	return encoder
})

// Compress returns data as one zstd frame.
func Compress(data []byte) []byte {
	// The encoder's buffer is as large as data, and all of it would be held with the frame.
	return bytes.Clone(encoder().EncodeAll(data, nil))
}

// Decompress reverses Compress, up to 64 MiB.
func Decompress(data []byte) ([]byte, error) {
	// A decoder is quick to make, and one that was kept would hold its buffers in every pod.
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxPlainBytes))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	return decoder.DecodeAll(data, nil)
}
