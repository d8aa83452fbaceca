package importer

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

const (
	// lineWidth is the longest value that is kept on one line.
	lineWidth = 90
	// maxLaidOut is the size past which a schema stays compact, to fit kubectl apply.
	maxLaidOut = 96 << 10
)

// layOut returns a schema as JSON text for people to review, in its own key order.
func layOut(root *schema.Node) string {
	text := appendLaidOut(nil, root, "\n")
	if len(text) > maxLaidOut {
		text = root.Marshal()
	}
	// YAML cannot show these in a block, and a reviewer should see what is invisible.
	var shown strings.Builder
	for _, r := range string(text) {
		if r == '\n' || unicode.IsPrint(r) && r <= 0xFFFF {
			shown.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&shown, `\u%04x`, unit)
		}
	}
	return shown.String() + "\n"
}

// appendLaidOut starts each line with lineStart, or uses one line if that is empty.
func appendLaidOut(text []byte, n *schema.Node, lineStart string) []byte {
	if len(n.Members)+len(n.Items) == 0 {
		return n.Append(text)
	}
	if lineStart != "\n" && roomAfter(n, lineWidth) >= 0 {
		lineStart = ""
	}
	inner, comma, brackets := "", ", ", "{}"
	if lineStart != "" {
		inner, comma = lineStart+"  ", ","
	}
	if n.Kind == schema.Array {
		brackets = "[]"
	}
	before := brackets[:1]
	for _, member := range n.Members {
		text = schema.NewString(member.Key).Append(append(text, before+inner...))
		text, before = appendLaidOut(append(text, ": "...), member.Value, inner), comma
	}
	for _, item := range n.Items {
		text, before = appendLaidOut(append(text, before+inner...), item, inner), comma
	}
	return append(text, lineStart+brackets[1:]...)
}

// roomAfter takes about the width of a value from room, and stops once that is negative.
func roomAfter(n *schema.Node, room int) int {
	room -= len(n.Text) + len(`"", `)
	for i := 0; i < len(n.Members) && room >= 0; i++ {
		room = roomAfter(n.Members[i].Value, room-len(n.Members[i].Key)-len(`"": `))
	}
	for i := 0; i < len(n.Items) && room >= 0; i++ {
		room = roomAfter(n.Items[i], room)
	}
	return room
}
