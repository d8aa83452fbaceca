package servers

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// askUser stands for a value that the user has to give.
const askUser = "${}"

// input is an argument, a variable or a header of a server.json.
type input struct {
	Type, Name, Format   string
	Value, Default       scalar
	IsRequired, IsSecret bool
	Variables            map[string]input
}

// text is empty for an input that can be left out.
func (in input) text() string {
	value := string(cmp.Or(in.Value, in.Default))
	if value == "" && in.IsRequired || in.IsSecret && (value == "" || in.Variables == nil) {
		return authScheme.FindString(value) + askUser
	}
	for _, name := range slices.Sorted(maps.Keys(in.Variables)) {
		value = strings.ReplaceAll(value, "{"+name+"}", cmp.Or(in.Variables[name].text(), askUser))
	}
	return value
}

func arguments(inputs []input) (words []string) {
	for _, in := range inputs {
		switch value := in.text(); {
		case value == "" || in.IsSecret && !in.IsRequired && in.Value == "":
		case in.Type != "named":
			words = append(words, value)
		case in.Format != "boolean":
			words = append(words, in.Name, value)
		case value == "true":
			words = append(words, in.Name)
		}
	}
	return words
}

func named(inputs []input) map[string]string {
	values := map[string]string{}
	for _, in := range inputs {
		if value := in.text(); value != "" {
			values[in.Name] = value
		}
	}
	return values
}

type registryPackage struct {
	RegistryType, Identifier, Version                        string
	Transport                                                struct{ Type string }
	RuntimeArguments, PackageArguments, EnvironmentVariables []input
}

// server has no command if a runner cannot start the package.
func (p registryPackage) server() Server {
	s, name := Server{env: named(p.EnvironmentVariables)}, p.Identifier
	if p.Version != "" && p.RegistryType != "oci" {
		name += "@" + p.Version
	} else if p.Version != "" && !strings.ContainsAny(name[strings.LastIndexByte(name, '/')+1:], ":@") {
		name += ":" + p.Version
	}
	for _, variable := range p.EnvironmentVariables {
		if !variable.IsRequired {
			s.optional = append(s.optional, variable.Name)
		}
	}
	runtime := arguments(p.RuntimeArguments)
	switch {
	case cmp.Or(p.Transport.Type, "stdio") != "stdio":
		return s
	case p.RegistryType == "npm":
		s.command = slices.Concat([]string{"npx", "-y"}, slices.DeleteFunc(runtime, func(word string) bool { return word == "-y" }), []string{name})
	case p.RegistryType == "pypi":
		s.command = slices.Concat([]string{"uvx"}, runtime, []string{name})
	case p.RegistryType == "nuget":
		s.command = slices.Concat([]string{"dnx", "--yes"}, runtime, []string{name, "--"})
	case p.RegistryType == "oci":
		s.command = []string{"docker", "run"}
		for variable := range s.env {
			s.command = append(s.command, "-e", variable)
		}
		// Some files repeat "run" and the image among the runtime's arguments.
		flags := slices.DeleteFunc(slices.Clone(p.RuntimeArguments), func(in input) bool { return in.Type != "named" })
		s.command = slices.Concat(s.command, arguments(flags), []string{name})
	default:
		return s
	}
	s.command = append(s.command, arguments(p.PackageArguments)...)
	return s
}

type registryEntry struct {
	Name     string
	Packages []registryPackage
	Remotes  []struct {
		Type, TransportType, URL string
		Headers                  []input
		Variables                map[string]input
	}
}

// server prefers a remote, which needs no pod for each session, unless the user would have to complete its URL.
func (e registryEntry) server() Server {
	fallback := Server{refusal: errors.New("it has no streamable HTTP remote, and no npm, PyPI, NuGet or OCI package that speaks stdio")}
	for _, remote := range e.Remotes {
		if cmp.Or(remote.Type, remote.TransportType) == "streamable-http" {
			fallback = Server{url: input{Value: scalar(remote.URL), Variables: remote.Variables}.text(), headers: named(remote.Headers)}
			if !isSecret("", fallback.url) {
				return fallback
			}
		}
	}
	for _, p := range e.Packages {
		if s := p.server(); s.command != nil {
			return s
		}
	}
	return fallback
}

// fromRegistry reads a server.json, or a reply of a registry's API with one or many. It looks inside that many wrappers.
func fromRegistry(text jsontext.Value, wrappers int) (servers []Server) {
	var outline struct {
		Name                               string
		Server, Servers, Packages, Remotes jsontext.Value
	}
	_ = json.Unmarshal(text, &outline, lenient) // What is not an object has no servers.
	if outline.Name != "" && (outline.Packages.Kind() == '[' || outline.Remotes.Kind() == '[') {
		var entry registryEntry
		err := json.Unmarshal(text, &entry, lenient)
		s := entry.server()
		if s.Name = outline.Name; err != nil {
			s.refusal = malformed(err)
		}
		return []Server{s}
	}
	if wrappers == 0 {
		return nil
	}
	var entries []jsontext.Value
	if json.Unmarshal(outline.Servers, &entries, lenient) != nil && outline.Server != nil {
		entries = append(entries, outline.Server)
	}
	for _, entry := range entries {
		servers = append(servers, fromRegistry(entry, wrappers-1)...)
	}
	return servers
}
