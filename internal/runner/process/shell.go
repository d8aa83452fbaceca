package process

import "strings"

// Unattended is the environment for programs that have no terminal and no
// person to ask. Put it before the user's own variables, so that those win.
//
// Editors fail, because one that succeeded would accept text that nobody wrote.
// CI and npm_config_yes are left out, because they change what programs do.
var Unattended = []string{
	// Python buffers what it writes to a pipe, and loses that when it is killed.
	"PYTHONUNBUFFERED=1",

	"EDITOR=false",
	"VISUAL=false",
	// These outrank Git's configuration. Git quotes them when they fail, so the model reads the comments.
	"GIT_EDITOR=false # no editor here: pass -m, or set GIT_EDITOR=true to keep the message",
	"GIT_SEQUENCE_EDITOR=false # no editor here: set GIT_SEQUENCE_EDITOR to a command that edits the list",

	"PAGER=cat",
	"GIT_PAGER=cat",
	"GH_PAGER=cat",
	"MANPAGER=cat",
	"SYSTEMD_PAGER=cat",
	"AWS_PAGER=",

	"GIT_TERMINAL_PROMPT=0",
	"GCM_INTERACTIVE=never",
	"SSH_ASKPASS_REQUIRE=never",
	"GH_PROMPT_DISABLED=1",
	"AWS_CLI_AUTO_PROMPT=off",
	"PIP_NO_INPUT=1",
	"DEBIAN_FRONTEND=noninteractive",
}

// Script returns the arguments that make shell run text with name as $0, and
// the variables to add to the command's environment.
//
// With `sh -c text`, a `pkill -f server` in the text would match the shell that
// runs it. So the text arrives in a variable, which the shell unsets before it
// starts any child.
func Script(shell, name, text string) (args, env []string) {
	if strings.HasPrefix(text, "-") {
		text = " " + text // Bash's eval would read it as an option.
	}
	// The backslashes keep `pkill -f eval` and `pgrep -f set` from matching too.
	const evaluate = `__t=$__T; \u\n\s\e\t __T; \e\v\a\l "$__t"`
	return []string{shell, "-c", evaluate, name}, []string{"__T=" + text}
}
