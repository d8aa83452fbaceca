package servers

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"mvdan.cc/sh/v3/syntax"
)

// launchers fetch a server by its name, so any image that has one can run it.
var launchers = map[string]string{
	"npx":  "node:24",
	"bunx": "oven/bun:1",
	"uvx":  "astral/uv:python3.13-trixie",
	"dnx":  "mcr.microsoft.com/dotnet/sdk:10.0",
}

func (b *builder) addCommand(s Server) (err error) {
	words := slices.Clone(s.command)
	if len(words) > 2 && program(words[0]) == "cmd" && strings.EqualFold(words[1], "/c") {
		words = words[2:]
	}
	env := map[string]string{}
	maps.Copy(env, s.env)
	words[0] = program(words[0])
	switch bridge := slices.IndexFunc(words, isBridge); {
	case bridge > 0 && bridge+1 < len(words):
		rest := words[bridge+1:]
		address := slices.IndexFunc(rest, func(word string) bool {
			return strings.HasPrefix(word, "http://") || strings.HasPrefix(word, "https://")
		})
		return b.addURL(rest[max(address, 0)], bridgeHeaders(rest))
	case len(words) > 2 && (words[0] == "docker" || words[0] == "podman") && words[1] == "run":
		if words, err = b.useContainer(words[2:], env); err != nil {
			return err
		}
	case launchers[words[0]] != "":
		b.runner.Spec.Image = launchers[words[0]]
		words = b.inWorkspace(words)
	default:
		return errors.New("it is a program on your machine: put it in an image, and write its ToolRunner")
	}
	if s.hasEnvFile {
		b.fixed = append(b.fixed, "its envFile is left out: add those variables to the runner's env")
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		// The name may also become a Secret's key.
		if len(validation.IsEnvVarName(name))+len(validation.IsConfigMapKey(name)) > 0 {
			return errors.New("one of its variables has a name that Kubernetes refuses: use letters, digits and _")
		}
		if localPath.MatchString(env[name]) {
			b.fixed = append(b.fixed, fmt.Sprintf("its variable %.64s is a path on your machine, which the runner's pod does not have", name))
		}
		b.addVariable(name, env[name], slices.Contains(s.optional, name))
	}
	b.runner.Spec.MCPServer.Command, err = b.hideSecrets(words)
	return err
}

// program makes "npx" of /usr/bin/npx or C:\nodejs\npx.cmd.
func program(word string) string {
	name := strings.ToLower(path.Base(strings.ReplaceAll(word, `\`, "/")))
	return strings.TrimSuffix(strings.TrimSuffix(name, ".exe"), ".cmd")
}

// isBridge finds mcp-remote, which lets a client that has only stdio reach a URL. A runner needs no such help.
func isBridge(word string) bool {
	return word == "mcp-remote" || strings.HasPrefix(word, "mcp-remote@")
}

func bridgeHeaders(words []string) map[string]string {
	headers := map[string]string{}
	for i := 1; i < len(words); i++ {
		if name, value, found := strings.Cut(words[i], ":"); found && words[i-1] == "--header" {
			headers[name] = strings.TrimSpace(value)
		}
	}
	return headers
}

// These match a path that is an argument, or the value of a --flag=value.
var (
	projectPath = regexp.MustCompile(`^(-[\w-]+=)?\$\{(?:workspaceFolder|workspaceRoot)\}`)
	localPath   = regexp.MustCompile(`^(-[\w-]+=)?(?:\$\{(?:userHome|HOME)\}|~/|~$|/Users/|/home/|[A-Za-z]:[\\/]).*`)
)

// inWorkspace replaces paths on the user's machine with the workspace, in which a launcher starts.
func (b *builder) inWorkspace(words []string) []string {
	for i, word := range words {
		if projectPath.MatchString(word) {
			b.fixed = append(b.fixed, fmt.Sprintf("argument %d is a path in your project, so it is now in the workspace", i))
			words[i] = projectPath.ReplaceAllString(strings.ReplaceAll(word, `\`, "/"), "$1.")
		} else if localPath.MatchString(word) {
			b.fixed = append(b.fixed, fmt.Sprintf(`argument %d is a path on your machine, so it is now ".", the workspace`, i))
			words[i] = localPath.ReplaceAllString(word, "$1.")
		}
	}
	return slices.CompactFunc(words, func(a, b string) bool { return a == "." && b == "." })
}

// useContainer takes the image and variables of a `docker run`, and returns the command that it would start.
func (b *builder) useContainer(words []string, env map[string]string) ([]string, error) {
	flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
	flags.SetInterspersed(false)
	flags.Usage = func() {}
	variables, entrypoint := flags.StringArrayP("env", "e", nil, ""), flags.String("entrypoint", "", "")
	for name, short := range map[string]string{"interactive": "i", "tty": "t", "quiet": "q", "rm": "", "init": "", "read-only": ""} {
		flags.BoolP(name, short, false, "")
	}
	for _, name := range []string{"name", "pull", "platform", "cap-drop", "security-opt"} {
		flags.String(name, "", "")
	}
	// These have no place in a pod, or have a field of the runner for the user to set.
	for name, short := range map[string]string{
		"volume": "v", "mount": "", "network": "", "net": "", "env-file": "", "publish": "p", "user": "u", "workdir": "w", "add-host": "", "memory": "m", "cpus": "",
	} {
		flags.FuncP(name, short, "", func(string) error {
			b.fixed = append(b.fixed, "docker's --"+name+" is left out")
			return nil
		})
	}
	// The parser's own error could quote a credential.
	if flags.Parse(words) != nil || flags.NArg() == 0 {
		return nil, errors.New("its docker run has no image, or a flag that a runner has no match for: write its ToolRunner")
	}
	// A container gets only the variables that -e names.
	outside := maps.Clone(env)
	clear(env)
	for _, variable := range *variables {
		name, value, given := strings.Cut(variable, "=")
		if !given {
			if value, given = outside[name]; !given {
				value = askUser
			}
		}
		env[name] = value
	}
	b.runner.Spec.Image = flags.Arg(0)
	if *entrypoint != "" {
		return append([]string{*entrypoint}, flags.Args()[1:]...), nil
	}
	start, arguments, err := b.Entrypoint(flags.Arg(0))
	if flags.NArg() > 1 {
		arguments = flags.Args()[1:]
	}
	if err != nil {
		return nil, fmt.Errorf("a runner needs the command that its image starts, which cannot be read: %w", err)
	} else if len(start)+len(arguments) == 0 {
		return nil, errors.New("its image names no command")
	}
	return slices.Concat(start, arguments), nil
}

var notInVariable = regexp.MustCompile(`[^A-Z0-9]+`)

// hideSecrets moves each argument that is a credential to a variable, which a shell then puts back.
func (b *builder) hideSecrets(words []string) ([]string, error) {
	script, needed := "exec", len(b.keys)
	for i, word := range words {
		flag, value, joined := strings.Cut(word, "=")
		switch isFlag := strings.HasPrefix(word, "-"); {
		case isFlag && joined:
			word = flag + "="
		case isFlag:
			flag, value = "", ""
		case i > 0 && strings.HasPrefix(words[i-1], "-") && !strings.Contains(words[i-1], "="):
			flag, value, word = words[i-1], word, ""
		default:
			flag, value, word = "", word, ""
		}
		reference := ""
		if isSecret(flag, value) {
			name := b.variableFor(flag, i)
			b.addVariable(name, askUser, false)
			reference = `"$` + name + `"`
		} else {
			word = words[i]
		}
		if word != "" || reference == "" {
			var err error
			if word, err = syntax.Quote(word, syntax.LangPOSIX); err != nil {
				return nil, fmt.Errorf("its argument %d has a control character", i)
			}
		}
		script += " " + word + reference
	}
	if len(b.keys) == needed {
		return words, nil
	}
	return []string{"sh", "-c", script}, nil
}

// variableFor names the variable of the argument at that place: ARG_API_KEY after --api-key, or else ARG_3.
func (b *builder) variableFor(flag string, place int) string {
	name := "ARG_" + strings.Trim(notInVariable.ReplaceAllString(strings.ToUpper(flag), "_"), "_")
	if len(flag) < len("--x") || slices.ContainsFunc(b.runner.Spec.Env, func(v corev1.EnvVar) bool { return v.Name == name }) {
		return fmt.Sprint("ARG_", place)
	}
	return name
}
