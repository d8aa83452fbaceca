package call

import (
	"bytes"
	"errors"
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

// ReadBody reads a request's body of at most limit bytes, into one buffer if its length is known.
func ReadBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	body := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), limit)+bytes.MinRead))
	// Only once the body has been read to its end does the server notice a client hanging up.
	_, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, Errorf(TooLarge, "the request is over %d MiB", limit>>20)
	} else if err != nil {
		return nil, Errorf(BadRequest, "cannot read the request: %v", err)
	}
	return body.Bytes(), nil
}
