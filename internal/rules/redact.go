package rules

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// credentialName leaves out names such as pageToken and secret, which often say what a call acts on.
var credentialName = regexp.MustCompile(`(?i)^token$|(password|passwd|passphrase|authorization|(api|private|secret|access)[-_]?key|(access|refresh|auth|api|bearer)[-_]?token|client[-_]?secret)$`)

// Redact returns a copy of the arguments without the values of those names, at any depth and in any case.
// It also removes each text whose name says that it is a credential.
func Redact(arguments *schema.Node, names []string) *schema.Node {
	redacted := arguments.Clone()
	walk(redacted, func(n *schema.Node) {
		for i, m := range n.Members {
			isNamed := slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, m.Key) })
			if isNamed || m.Value.Is(schema.String) && credentialName.MatchString(m.Key) {
				n.Members[i].Value = schema.NewString("[redacted]")
			}
		}
	})
	return redacted
}

// minShare is the least room that is worth giving to an item or a member.
const minShare = 64

// Shorten cuts a value, in place, to about room bytes before escapes. The parts
// of an array or an object get equal shares, so that no padding crowds out the rest.
func Shorten(n *schema.Node, room int) {
	if len(n.Text) > room && (n.Kind == schema.String || n.Kind == schema.Number) {
		*n = *schema.NewString(fmt.Sprintf("%s[%d more bytes]", strings.ToValidUTF8(n.Text[:room], ""), len(n.Text)-room))
	}
	kept := min(len(n.Items)+len(n.Members), room/minShare)
	share := room/max(kept, 1) - len(`"":{},`)
	n.Items = n.Items[:min(len(n.Items), kept)]
	for _, item := range n.Items {
		Shorten(item, share)
	}
	n.Take(func(m schema.Member) bool { return len(m.Key) > share })
	n.Members = n.Members[:min(len(n.Members), kept)]
	for _, m := range n.Members {
		Shorten(m.Value, share-len(m.Key))
	}
}
