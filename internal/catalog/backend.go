package catalog

// Backend names the part of a runner that runs a kind of tool.
type Backend string

// The back ends.
const (
	CommandBackend Backend = "command"
	ScriptBackend  Backend = "script"
	ShellBackend   Backend = "shell"
	JobBackend     Backend = "job"
	FileBackend    Backend = "file"
	MCPBackend     Backend = "mcp"
	HTTPBackend    Backend = "http"
)

// Backend returns the back end that runs the tool, or "" if this program knows of none.
func (r *Run) Backend() Backend {
	switch {
	case r.MCPTool != "":
		return MCPBackend
	case r.HTTP != nil:
		return HTTPBackend
	case r.Builtin == Shell:
		return ShellBackend
	case r.Builtin == Start || r.Builtin == Job:
		return JobBackend
	case r.Builtin.Tool().InputSchema != nil:
		return FileBackend
	case r.Script != "":
		return ScriptBackend
	case len(r.Command) > 0:
		return CommandBackend
	}
	return ""
}

// IsReadOnly reports whether the tool's author, or the built-in that it runs, says that it changes nothing.
func (d *Definition) IsReadOnly() bool {
	return d.ReadOnly || d.Run != nil && d.Run.Builtin.Tool().ReadOnly
}

// Transfers returns Read if whole files may be downloaded through the tool, Write if they
// may be uploaded, and otherwise "". A fixed argument is a restriction that a transfer would get around.
func (d *Definition) Transfers() Builtin {
	if d.Run != nil && (d.Run.Builtin == Read || d.Run.Builtin == Write) && len(d.Arguments.Fixed) == 0 {
		return d.Run.Builtin
	}
	return ""
}

// TransferBuiltin returns the built-in that an upload or a download needs.
func TransferBuiltin(upload bool) Builtin {
	if upload {
		return Write
	}
	return Read
}

// Understood lists every need that this program meets. A change that an older
// runner would get wrong, without failing, adds a name here and in Needs.
var Understood = []string{string(CommandBackend), string(ScriptBackend), string(ShellBackend), string(JobBackend), string(FileBackend), string(MCPBackend), string(HTTPBackend), needsJQ}

const needsJQ = "jq"

// Needs names what a runner must understand to run the tool.
func (d *Definition) Needs() []string {
	if d.Run == nil {
		return nil
	}
	needs := []string{string(d.Run.Backend())}
	if d.Run.JQ != "" {
		needs = append(needs, needsJQ)
	}
	return needs
}
