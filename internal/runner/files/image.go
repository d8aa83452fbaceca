package files

import (
	"bytes"
	"encoding/json"
	"image"
	_ "image/gif" // Each of these registers its format.
	_ "image/jpeg"
	_ "image/png"
	"io"
	"os"

	_ "golang.org/x/image/webp" // The standard library has no WebP.

	"github.com/toolcrib/toolcrib/internal/call"
)

// A provider refuses a whole request for one image that is too large, and the
// image then stays in the conversation. These bytes are 5 MB in base64.
const (
	maxImageBytes = 3_750_000
	maxImageSide  = 8000
)

// imageBlock is MCP's image content.
type imageBlock struct {
	Type     call.Kind `json:"type"`
	MIMEType string    `json:"mimeType"`
	Data     []byte    `json:"data"`
}

// readImage reports false for a file whose header is not that of a PNG, JPEG, GIF or WebP.
func (j *job) readImage(file *os.File, size int64) (isImage bool, _ error) {
	start := io.NewSectionReader(file, 0, min(size, maxImageBytes))
	config, format, err := image.DecodeConfig(start)
	if err != nil {
		return false, nil //nolint:nilerr // The caller says what the file is.
	}
	mimeType := "image/" + format
	const about = "%s is an image (%s, %dx%d, %d bytes)"
	facts := []any{j.path, mimeType, config.Width, config.Height, size}
	switch {
	case j.room.Tokens > 0 && j.room.Tokens < call.ImageTokens+noteTokens:
		return true, refuse(call.Failed, about+". Your context window has no room for an image of any size, so do not read it again. "+
			"Use a tool that gives what you need of it as text.", facts...)
	case size > maxImageBytes || max(config.Width, config.Height) > maxImageSide:
		return true, refuse(call.Failed, about+", and too large to show. Make a copy of at most %d bytes and %d pixels a side, and read that.",
			append(facts, maxImageBytes, maxImageSide)...)
	}
	data := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	if _, err := data.ReadFrom(io.NewSectionReader(file, 0, size)); err != nil {
		return true, err
	}
	j.images = []call.Block{newImage(mimeType, data.Bytes())}
	_ = j.printf(about+".", facts...)
	return true, nil
}

func newImage(mimeType string, data []byte) call.Block {
	block, _ := json.Marshal(imageBlock{call.Image, mimeType, data}) // Strings and bytes always encode.
	return call.Block{Kind: call.Image, JSON: block}
}

// ImageFrom reads a stream to its end. The block is empty unless that is an image which providers take.
func ImageFrom(stream io.Reader) (block call.Block, size int64, err error) {
	data, err := io.ReadAll(io.LimitReader(stream, maxImageBytes))
	var rest int64
	if err == nil {
		rest, err = io.Copy(io.Discard, stream)
	}
	config, format, notImage := image.DecodeConfig(bytes.NewReader(data))
	if err == nil && notImage == nil && rest == 0 && max(config.Width, config.Height) <= maxImageSide {
		block = newImage("image/"+format, data)
	}
	return block, int64(len(data)) + rest, err
}
