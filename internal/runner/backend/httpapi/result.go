package httpapi

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"mime"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/runner/files"
	"github.com/toolcrib/toolcrib/internal/runner/process"
	"github.com/toolcrib/toolcrib/internal/runner/upstream"
)

// sniffBytes is how much of a body shows whether it is text.
const sniffBytes = 512

func resultOf(ctx context.Context, c *call.Invocation, response *http.Response) call.Result {
	limited := &io.LimitedReader{R: response.Body, N: c.Limits.KillAfterOutput + 1}
	result, err := readBody(c, response, limited)
	if result.Status = call.OK; response.StatusCode >= http.StatusMultipleChoices && response.StatusCode != http.StatusNotModified {
		result.Status = call.Failed
	}
	// A 202 has not done its work yet, and with no body the status is the whole answer.
	if result.Status != call.OK || response.StatusCode == http.StatusAccepted || len(result.Content) == 0 {
		result.Notes = slices.Insert(result.Notes, 0, upstream.Status(response)+".")
	}
	result.Notes = append(result.Notes, headerNotes(response)...)
	switch {
	case limited.N == 0:
		result.Status = call.OutputLimit
		return result.WithNote(fmt.Sprintf("The reply is over %d bytes, and the rest was dropped. The call itself ran: ask for less.", c.Limits.KillAfterOutput))
	case err != nil:
		var cause string
		result.Status, cause = interruption(ctx, c.Limits, err)
		return result.WithNote(cause + " The server had answered " + upstream.Status(response) + ", so the call itself ran, but its reply is incomplete.")
	}
	return result
}

// readBody returns what it has read, even with an error.
func readBody(c *call.Invocation, response *http.Response, limited io.Reader) (result call.Result, err error) {
	if response.Request.Method == http.MethodHead || response.Request.Method == http.MethodOptions && response.ContentLength == 0 {
		text := bytes.NewBufferString(upstream.Status(response) + "\n")
		_ = response.Header.WriteSubset(text, map[string]bool{"Set-Cookie": true}) // A buffer takes everything.
		return call.Result{Content: []call.Block{{Kind: call.Text, Output: process.Keep(strings.ReplaceAll(text.String(), "\r", ""), c.Limits.KeepOutput)}}}, nil
	}
	body := bufio.NewReaderSize(limited, sniffBytes)
	start, err := body.Peek(sniffBytes)
	if len(start) == 0 {
		return result, ignoreEOF(err)
	}
	// Peek has taken the error, which a broken body need not give twice.
	cutShort := ignoreEOF(err)
	contentType, sniffed := response.Header.Get("Content-Type"), http.DetectContentType(start)
	if mediaType := catalog.MediaType(contentType); !strings.HasPrefix(sniffed, "text/") && !strings.HasPrefix(mediaType, "text/") && !catalog.IsJSONType(mediaType) {
		block, size, err := files.ImageFrom(body)
		if block.JSON != nil {
			return call.Result{Content: []call.Block{block}}, cutShort
		}
		result.Notes = []string{fmt.Sprintf("The reply is %d bytes of %.100s, which cannot be shown.", size, cmp.Or(mediaType, sniffed))}
		return result, cmp.Or(cutShort, err)
	}
	output, err := process.KeepFrom(asUTF8(body, contentType, sniffed, start), c.Limits.KeepOutput, c.Overflow.Stdout)
	return call.Result{Content: []call.Block{{Kind: call.Text, Output: output}}}, cmp.Or(cutShort, err)
}

func ignoreEOF(err error) error {
	if err == io.EOF { //nolint:errorlint // A reader returns it bare, and a wrapped one is a failure.
		return nil
	}
	return err
}

// asUTF8 decodes a text that starts with a byte order mark, or whose type names another charset.
func asUTF8(body io.Reader, contentType, sniffed string, start []byte) io.Reader {
	_, parameters, _ := mime.ParseMediaType(contentType)
	var decoder transform.Transformer = transform.Nop
	charset := strings.ToLower(parameters["charset"])
	// The index takes ASCII for Windows-1252, which would garble the UTF-8 that some servers send under that name.
	if encoding, err := htmlindex.Get(charset); err == nil && encoding != unicode.UTF8 && !strings.HasSuffix(charset, "ascii") {
		decoder = encoding.NewDecoder()
	} else if !bytes.HasPrefix(start, []byte("\uFEFF")) && !strings.Contains(sniffed, "utf-16") {
		return body
	}
	return transform.NewReader(body, unicode.BOMOverride(decoder))
}

var nextLink = regexp.MustCompile(`<([^>]*)>[^,<]*;\s*rel="?next\b`)

// headerNotes tell the model what it needs of the headers: when to try again, where a thing is, and that there is more.
func headerNotes(response *http.Response) (notes []string) {
	header := response.Header
	if wait, stated := retryAfter(header); stated {
		notes = append(notes, fmt.Sprintf("Retry-After: wait %d seconds before the next try.", wait))
	}
	if location := header.Get("Location"); location != "" {
		notes = append(notes, fmt.Sprintf("Location: %.500q", location))
	}
	if link := nextLink.FindStringSubmatch(strings.Join(header.Values("Link"), ",")); link != nil {
		notes = append(notes, fmt.Sprintf("There is a next page: %.500q", link[1]))
	}
	return notes
}

// retryAfter turns a date into seconds, since a model has no clock.
func retryAfter(header http.Header) (seconds int64, stated bool) {
	value := header.Get("Retry-After")
	if number, err := strconv.ParseFloat(value, 64); err == nil && number >= 0 && number < 1e9 {
		return int64(number + 0.999), true
	}
	at, err := http.ParseTime(value)
	if err != nil {
		return 0, false
	}
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(int64(at.Sub(now).Seconds()), 0), true
}
