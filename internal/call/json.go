package call

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
)

// JSONLine encodes a value as one line. Unlike json.Marshal it leaves <, > and &
// as they are, which a model would otherwise read, and pay for, as escapes.
func JSONLine(value any) ([]byte, error) {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return line.Bytes(), err
}

// IsObject reports whether valid JSON, with no space before it, is an object.
func IsObject(value json.RawMessage) bool { return bytes.HasPrefix(value, []byte("{")) }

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
