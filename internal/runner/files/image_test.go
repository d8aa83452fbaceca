package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
)

func TestReadOfAnImage(t *testing.T) {
	var asPNG, asJPEG, asGIF, wide bytes.Buffer
	picture := image.NewGray(image.Rect(0, 0, 3, 2))
	a := newAgent(t, nil)
	a.must(errors.Join(png.Encode(&asPNG, picture), jpeg.Encode(&asJPEG, picture, nil), gif.Encode(&asGIF, picture, nil),
		png.Encode(&wide, image.NewGray(image.Rect(0, 0, maxImageSide+1, 1)))))
	const webpHeader = "RIFF\x12\x00\x00\x00WEBPVP8L\x05\x00\x00\x00\x2f\x02\x40\x00\x00\x00"
	for format, content := range map[string]string{"png": asPNG.String(), "jpeg": asJPEG.String(), "gif": asGIF.String(), "webp": webpHeader} {
		a.put("shot", content)
		a.wantStatus(catalog.Read, args{"path": "shot"}, call.OK, "shot is an image (image/"+format+", 3x2, ")
		blocks := a.call(catalog.Read, args{"path": "shot"}).Content
		var got imageBlock
		if a.must(json.Unmarshal(blocks[len(blocks)-1].JSON, &got)); got.MIMEType != "image/"+format || string(got.Data) != content {
			t.Errorf("%s: got %+v", format, got)
		}
	}
	a.put("wide", wide.String())
	a.put("heavy", asPNG.String()+strings.Repeat("\x00", maxImageBytes))
	a.wantStatus(catalog.Read, args{"path": "wide"}, call.Failed, "too large to show")
	a.wantStatus(catalog.Read, args{"path": "heavy"}, call.Failed, "too large to show")
	a.room.Tokens = 1024
	a.wantStatus(catalog.Read, args{"path": "shot"}, call.Failed, "bytes). Your context window has no room for an image")
}
