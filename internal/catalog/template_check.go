package catalog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// checkTemplates reports what is wrong with the command, script, request, standard
// input or cached prefixes. inputSchema still has the fixed parameters.
func (r *Run) checkTemplates(inputSchema json.RawMessage, fixed map[string]json.RawMessage) error {
	for _, cached := range r.Cache.Prefixes {
		if _, simple := ShellWords(cached.Prefix); !simple {
			return fmt.Errorf("cache prefix %q is not the start of one simple command: write plain words, such as \"git status\"", cached.Prefix)
		}
	}
	if len(r.Command) == 0 && r.Script == "" && r.HTTP == nil {
		return nil
	}
	binder, err := newBinder(inputSchema, fixed, r)
	if err != nil {
		return err
	}
	c := templateChecker{Binder: binder, names: slices.AppendSeq(slices.Clone(binder.visible), maps.Keys(fixed))}
	slices.Sort(c.names)
	if err := c.checkNames(c.stdin); err != nil {
		return fmt.Errorf("stdin: %w", err)
	}
	if r.HTTP != nil {
		return c.checkRequest()
	}
	if r.Script != "" {
		return c.checkScript(r.Script)
	}
	return c.checkCommand(c.command)
}

type templateChecker struct {
	*Binder
	// names are all the parameters, fixed ones too.
	names []string
}

func (c templateChecker) checkNames(t template) error {
	for _, p := range t.placeholders {
		if name := p.name; name != "" && !c.isVisible(name) && !c.isFixed(name) {
			return fmt.Errorf("$(args.%s) names no parameter: add it to inputSchema, which has %s", name, listNames(c.names))
		}
	}
	return nil
}

func (c templateChecker) isAlwaysGiven(name string) bool {
	hasDefault := slices.ContainsFunc(c.defaults, func(m schema.Member) bool { return m.Key == name })
	return name == "" || c.isFixed(name) || hasDefault || c.input.requires(name)
}

func (c templateChecker) checkCommand(elements []element) error {
	for i, e := range elements {
		if script := shellScript(elements, i); script >= 0 && len(elements[script].placeholders) > 0 {
			name := cmp.Or(elements[script].placeholders[0].name, "NAME")
			return fmt.Errorf("command[%d]: a shell would run the value of %q as code: use script, where it arrives as \"$%s\"", script, name, argumentVariable(name))
		}
		if err := c.checkElement(e); err != nil {
			return fmt.Errorf("command[%d]: %w", i, err)
		}
	}
	return nil
}

func (c templateChecker) checkElement(e element) error {
	if err := c.checkNames(e.template); err != nil {
		return err
	}
	lists := 0
	for i, p := range e.placeholders {
		name := p.name
		parameter, isFixed := cmp.Or(c.parameters[name], &shape{}), c.isFixed(name)
		if e.positional && !c.isAlwaysGiven(name) {
			return fmt.Errorf("%q is optional, and dropping this element would change the meaning of the next: "+
				"require it, give it a default, put it last, or join it to its option as in --option=$(args.%s)", name, name)
		}
		types := parameter.types()
		choosesOption := i == 0 && e.isOption() && strings.Trim(e.literals[0], "-") == ""
		if choosesOption && !isFixed && !parameter.enumerated() && !slices.Equal(types, []string{"integer"}) {
			return fmt.Errorf("%q could name any option: give it an enum", name)
		}
		if slices.Contains(types, "array") && !p.asJSON {
			lists++
		}
	}
	if lists > 1 {
		return errors.New("an element can spread only one array")
	}
	return nil
}

var variableUse = regexp.MustCompile(`\$\{?(ARG_\w+)`)

func (c templateChecker) checkScript(script string) error {
	if strings.Contains(script, allArguments) {
		return fmt.Errorf("script: placeholders are for command and stdin: put %s in stdin", allArguments)
	}
	variables, spent := map[string]string{}, new(budget)
	for _, name := range c.names {
		variable := argumentVariable(name)
		if other, taken := variables[variable]; taken {
			return fmt.Errorf("script: %q and %q would both arrive as $%s: rename one", other, name, variable)
		}
		variables[variable] = name
		if strings.Contains(script, placeholderOpen+name+")") || strings.Contains(script, placeholderOpen+name+jsonSuffix) {
			return fmt.Errorf("script: placeholders are for command and stdin: write \"$%s\" for $(args.%s)", variable, name)
		}
	}
	for _, use := range variableUse.FindAllStringSubmatch(script, -1) {
		variable := use[1]
		_, declared := variables[variable]
		allowed, _ := c.input.allowsUndeclared(variable, spent)
		if !declared && !allowed && !strings.Contains(script, variable+"=") {
			return fmt.Errorf("script: $%s names no parameter: there are %s", variable, listNames(slices.Sorted(maps.Keys(variables))))
		}
	}
	return nil
}

// maxListed bounds a list of names or values in a message.
const maxListed = 40

func listNames(names []string) string {
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > maxListed:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxListed], ", "), len(names)-maxListed)
	}
	return strings.Join(names, ", ")
}
