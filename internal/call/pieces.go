package call

import (
	"bufio"
	"io"
	"sync"
)

// Pieces is a message in parts, so that a large list or result is never copied.
type Pieces [][]byte

// Len is the size of the whole.
func (p Pieces) Len() (size int) {
	for _, piece := range p {
		size += len(piece)
	}
	return size
}

// batches join small pieces. An HTTP server's own buffer would cost a system call for every 4 KiB of them.
var batches = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 64<<10) }}

// Send writes the pieces in order.
func (p Pieces) Send(w io.Writer) error {
	batch := batches.Get().(*bufio.Writer)
	defer batches.Put(batch)
	defer batch.Reset(nil)
	batch.Reset(w)
	for _, piece := range p {
		_, _ = batch.Write(piece) // Flush returns the first error.
	}
	return batch.Flush()
}
