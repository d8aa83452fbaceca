package call

import (
	"crypto/sha256"

	"github.com/go-json-experiment/json"
	lru "github.com/hashicorp/golang-lru/v2"
)

// maxLinks bounds the links that are remembered. One more takes the place of the least recently used.
const maxLinks = 20_000

// AnyLinkingTool stands for the tool that gave a link, in a call from a gateway that does not know which did.
const AnyLinkingTool = "*"

// ErrNotLinked refuses to read a resource.
var ErrNotLinked = Errorf(NotFound, "no recent result of this session links to that resource")

// Links remembers which tool's result gave a session each link to a resource. It is safe for concurrent use.
type Links struct {
	tools *lru.Cache[[sha256.Size]byte, string]
}

// NewLinks returns an empty set of links.
func NewLinks() Links {
	tools, _ := lru.New[[sha256.Size]byte, string](maxLinks) // Only a size below 1 fails.
	return Links{tools}
}

// Add remembers the links in a tool's result.
func (l Links) Add(session, tool string, result Result) {
	for _, block := range result.Content {
		if block.Kind != ResourceLink {
			continue
		}
		var link struct {
			URI string `json:"uri"`
		}
		_ = json.Unmarshal(block.JSON, &link, Lenient) // The MCP client has checked it.
		l.tools.Add(linkKey(session, link.URI), tool)
	}
}

// Tool returns the tool that gave the session a link, or "".
func (l Links) Tool(session, uri string) string {
	tool, _ := l.tools.Get(linkKey(session, uri))
	return tool
}

// linkKey is a hash, since a URI can be as long as a result.
func linkKey(session, uri string) [sha256.Size]byte {
	return sha256.Sum256([]byte(session + "\n" + uri))
}
