package importer

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog"
)

const maxPrefix = 32

var (
	illegalInName   = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
	illegalInObject = regexp.MustCompile(`[^a-z0-9]+`)
	wordBreak       = regexp.MustCompile(`(\p{Ll})(\p{Lu})`)
)

// names are those in use: by models, and by Kubernetes.
type names struct{ tools, objects map[string]bool }

func newNames() *names { return &names{map[string]bool{}, map[string]bool{}} }

func (n *names) take(t *v1alpha1.Tool) { n.tools[t.ToolName()], n.objects[t.Name] = true, true }

// assign gives each Tool its two names, and notes those that a model will see changed.
func (n *names) assign(tools []v1alpha1.Tool, prefix string) (notes []Note) {
	if prefix != "" && strings.TrimRight(prefix, "_-") == prefix {
		prefix += "_"
	}
	wanted := make([]string, len(tools))
	for i := range tools {
		wanted[i] = prefix + SourceName(&tools[i])
	}
	given := uniqueNames(wanted, n.tools, legalToolName, "_")
	for i, object := range uniqueNames(given, n.objects, objectName, "-") {
		tools[i].Name, tools[i].Spec.Name = object, v1alpha1.ToolName(given[i])
		if given[i] != wanted[i] {
			notes = append(notes, Note{SourceName(&tools[i]), "renamed it to " + given[i]})
		}
	}
	return notes
}

// Named returns a Tool for each spec, with the names that Convert would give the tools that a source calls sources.
func Named(sources []string, specs []v1alpha1.ToolSpec, prefix string) []v1alpha1.Tool {
	tools := make([]v1alpha1.Tool, len(specs))
	for i := range tools {
		tools[i].Annotations, tools[i].Spec = map[string]string{sourceAnnotation: sources[i]}, specs[i]
	}
	newNames().assign(tools, prefix)
	return tools
}

// uniqueNames makes distinct names legal and keeps them distinct, whatever their
// order. A name that is legal already is kept. Any other that would share its
// legal form gains a hash of itself.
func uniqueNames(wanted []string, taken map[string]bool, legal func(string) string, separator string) []string {
	given := make([]string, len(wanted))
	claims := map[string]int{}
	for i, name := range wanted {
		given[i] = legal(name)
		claims[given[i]]++
	}
	var clashing []int
	for i, name := range given {
		if taken[name] || len(name) > catalog.MaxNameLength || claims[name] > 1 && name != wanted[i] {
			clashing = append(clashing, i)
		} else {
			taken[name] = true
		}
	}
	slices.SortFunc(clashing, func(a, b int) int { return strings.Compare(wanted[a], wanted[b]) })
	for _, i := range clashing {
		const suffixLength = 7
		stem := cmp.Or(strings.TrimRight(given[i][:min(len(given[i]), catalog.MaxNameLength-suffixLength-1)], "_-"), "tool")
		for sum := sha256.Sum256([]byte(wanted[i])); ; sum = sha256.Sum256(sum[:]) {
			if given[i] = fmt.Sprintf("%s%s%x", stem, separator, sum[:3]); !taken[given[i]] {
				break
			}
		}
		taken[given[i]] = true
	}
	return given
}

// legalToolName returns a name that is legal but for its length.
func legalToolName(name string) string {
	if !catalog.IsLegalName(name) {
		name = cmp.Or(strings.Trim(illegalInName.ReplaceAllString(name, "_"), "_-"), "tool")
	}
	if unicode.IsDigit(rune(name[0])) {
		return "_" + name
	}
	if catalog.IsReservedName(name) {
		return name + "_"
	}
	return name
}

func objectName(name string) string {
	return cmp.Or(strings.Trim(illegalInObject.ReplaceAllString(strings.ToLower(name), "-"), "-"), "tool")
}

// sentence makes "Get user name." of get_user_name or getUserName.
func sentence(name string) string {
	words := strings.FieldsFunc(wordBreak.ReplaceAllString(name, "$1 $2"), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsNumber(r) && !unicode.IsMark(r)
	})
	text := strings.ToLower(cmp.Or(strings.Join(words, " "), name))
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:] + "."
}
