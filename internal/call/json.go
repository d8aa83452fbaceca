package call

import (
	"bytes"
	"errors"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// Lenient takes a repeated key and half of a surrogate pair. JSON allows both, and models and servers do write them.
var Lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

var asLine = json.JoinOptions(jsonv1.DefaultOptionsV1(), jsontext.EscapeForHTML(false))

// JSONLine encodes a value as one line, by the standard library's rules. But it leaves <, > and &
// as they are, which a model would otherwise read, and pay for, as escapes.
func JSONLine(value any) ([]byte, error) {
	line, err := json.Marshal(value, asLine)
	return append(line, '\n'), err
}

// IsObject reports whether valid JSON, with no space before it, is an object.
func IsObject(value []byte) bool { return bytes.HasPrefix(value, []byte("{")) }

// ReadAll is io.ReadAll with one allocation for the expected size, which is negative if it is unknown.
func ReadAll(r io.Reader, expected int64) ([]byte, error) {
	if expected < 0 {
		return io.ReadAll(r)
	}
	all := bytes.NewBuffer(make([]byte, 0, expected+bytes.MinRead))
	_, err := all.ReadFrom(r)
	return all.Bytes(), err
}

// ReadBody reads a request's body of at most limit bytes.
func ReadBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	// Only once the body has been read to its end does the server notice a client hanging up.
	body, err := ReadAll(http.MaxBytesReader(w, r.Body, limit), min(r.ContentLength, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, Errorf(TooLarge, "the request is over %d MiB", limit>>20)
	} else if err != nil {
		return nil, Errorf(BadRequest, "cannot read the request: %v", err)
	}
	return body, nil
}
