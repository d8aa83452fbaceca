package mcp

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// pageSize is large because some clients read only the first page.
const pageSize = 2000

// uncached says that an answer can change at any moment, and is this pod's alone.
var uncached = sdk.Cacheable{CacheScope: "private"}

// toolList is the tools at one moment, encoded.
type toolList struct {
	// digest depends on the tools alone, so it holds across a restart.
	digest string
	// pages maps a cursor, empty for the first page, to the members of a result.
	pages map[string][]byte
	// replaced is closed once there is a newer list.
	replaced chan struct{}
}

func newToolList(tools [][]byte) *toolList {
	hash := sha256.New()
	for _, tool := range tools {
		hash.Write(tool)
	}
	list := &toolList{digest: fmt.Sprintf("%x", hash.Sum(nil)[:8]), pages: map[string][]byte{}, replaced: make(chan struct{})}
	for start, cursor := 0, ""; ; start += pageSize {
		end := min(start+pageSize, len(tools))
		page := slices.Concat([]byte(`"tools":[`), bytes.Join(tools[start:end], []byte(",")), []byte("]"))
		if end == len(tools) {
			list.pages[cursor] = page
			return list
		}
		// A cursor names its list, so that no client joins pages of two.
		next := fmt.Sprintf("%s-%d", list.digest, end)
		list.pages[cursor], cursor = fmt.Appendf(page, `,"nextCursor":"%s"`, next), next
	}
}

// SetTools replaces the tools, each one line of JSON, and tells the clients
// that listen if they differ. Calls to it must not overlap.
func (s *Server) SetTools(tools [][]byte) {
	if list := newToolList(tools); list.digest != s.list.Load().digest {
		close(s.list.Swap(list).replaced)
	}
}

func (s *Server) listTools(r *request) *reply {
	page, ok := s.list.Load().pages[r.Params.Cursor]
	if !ok {
		return errorReply(r.ID, http.StatusOK, jsonrpc.Error{
			Code: jsonrpc.CodeInvalidParams, Message: "the cursor is not of the current list of tools: list them again from the start",
		})
	}
	return s.uncachedResult(r, page)
}

// watch calls changed whenever the list's digest is not the one known, until
// ctx ends or the server stops.
func (s *Server) watch(ctx context.Context, known string, changed func(digest string)) {
	for {
		list := s.list.Load()
		if list.digest != known {
			known = list.digest
			changed(known)
		}
		select {
		case <-list.replaced:
		case <-ctx.Done():
			return
		case <-s.stopping.Done():
			return
		}
	}
}

func listChanged(meta sdk.Meta) message {
	return notification("tools/list_changed", &sdk.ToolListChangedParams{Meta: meta})
}

// listen serves a modern client's subscription.
func (s *Server) listen(ctx context.Context, c client, r *request, known string) *reply {
	meta := sdk.Meta{sdk.MetaKeySubscriptionID: r.ID}
	granted := sdk.NotificationSubscriptions{ToolsListChanged: r.Params.Notifications.ToolsListChanged}
	c.send(notification("subscriptions/acknowledged", &sdk.SubscriptionsAcknowledgedParams{Meta: meta, Notifications: granted}))
	s.watch(ctx, known, func(string) {
		if granted.ToolsListChanged {
			c.send(listChanged(meta))
		}
	})
	return &reply{message: message{fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"result":{"resultType":"complete","_meta":%s}}`, r.ID, encode(meta))}}
}
