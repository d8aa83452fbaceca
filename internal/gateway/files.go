package gateway

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
)

// FilesPath and a path in the workspace make the route of a file.
const FilesPath = "/v1/files/"

const (
	filesRoute = FilesPath + "{path}"
	// maxPathBytes is Linux's own limit.
	maxPathBytes = 4096
)

// serveFile moves a file as a call of the policy's Read or Write tool, which puts it under all of that tool's rules.
func (g *Gateway) serveFile(v *view, w http.ResponseWriter, r *http.Request) error {
	transfer := call.NewTransfer(w, r, call.StallTimeout)
	request, err := v.transferRequest(w, r)
	var reply fitted
	if err == nil {
		w.Header().Set(revisionHeader, v.revision)
		reply, err = g.call(r.Context(), &pendingCall{view: v, CallRequest: request, transfer: transfer}, call.NoEvents)
	}
	switch replied, cutOff := transfer.Close(); {
	case replied:
		// If less than the stated length was sent, the server closes the connection.
		return nil
	case cutOff != nil || err != nil:
		w.Header().Del(revisionHeader)
		return cmp.Or(cutOff, err)
	case reply.Status != call.OK:
		w.Header().Del(revisionHeader)
		return transferError(w, reply.Result)
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// transferError turns the result of a transfer that did not happen into an error, as no model will read it.
func transferError(w http.ResponseWriter, result call.Result) error {
	code := call.Unavailable
	if s := result.Status; s == call.Denied || s == call.PendingApproval || s == call.RateLimited {
		code = call.Code(s)
	}
	if result.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(result.RetryAfter))
	}
	return &call.Error{Code: code, Message: call.TextOf(result.Content), MayHaveRun: result.Status == call.Cancelled}
}

func (v *view) transferRequest(w http.ResponseWriter, r *http.Request) (request CallRequest, err error) {
	upload := r.Method == http.MethodPut
	arguments := struct {
		Path    string  `json:"path"`
		Content *string `json:"content,omitempty"`
	}{Path: strings.TrimPrefix(r.URL.Path, FilesPath)}
	switch {
	case !upload && r.Method != http.MethodGet:
		w.Header().Set("Allow", "GET, PUT")
		return request, call.Errorf(call.MethodNotAllowed, "%sPATH takes GET and PUT", FilesPath)
	case arguments.Path == "" || len(arguments.Path) > maxPathBytes || !utf8.ValidString(arguments.Path):
		return request, call.Errorf(call.BadRequest, "give a file's path after %s, in at most %d bytes of UTF-8", FilesPath, maxPathBytes)
	case r.Header.Get("Content-Range") != "":
		// Taking a part for the whole would lose the rest of the file.
		return request, call.Errorf(call.BadRequest, "a file is sent whole: leave out Content-Range")
	case upload:
		arguments.Content = new("")
	}
	request.Arguments, _ = json.Marshal(arguments) // Strings always encode.
	request.Name, err = v.transferTool(catalog.TransferBuiltin(upload), r.URL.Query().Get("runner"))
	return request, err
}

// transferTool returns the tool through which files are moved on a runner, which may be left out if only one has such a tool.
func (v *view) transferTool(builtin catalog.Builtin, runner string) (string, error) {
	byRunner := map[string]string{}
	for i := range v.Catalogue.Tools {
		entry := &v.Catalogue.Tools[i]
		if entry.Transfers == builtin && byRunner[entry.Runner] == "" {
			byRunner[entry.Runner] = entry.Name
		}
	}
	candidates := slices.Sorted(maps.Keys(byRunner))
	if runner == "" && len(candidates) == 1 {
		runner = candidates[0]
	}
	switch {
	case byRunner[runner] != "":
		return byRunner[runner], nil
	case len(candidates) == 0:
		return "", call.Errorf(call.Forbidden, "policy %q grants no %s built-in without fixed arguments, which this transfer needs", v.Manifest.Policy, builtin)
	case runner == "":
		return "", call.Errorf(call.BadRequest, "several runners have files: choose one of %s with ?runner=", strings.Join(candidates, ", "))
	}
	return "", call.Errorf(call.Forbidden, "policy %q grants the %s built-in on %s, and not on the runner %.64q", v.Manifest.Policy, builtin, strings.Join(candidates, ", "), runner)
}
