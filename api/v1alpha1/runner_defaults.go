package v1alpha1

import "time"

// Scope returns the workspace's scope, with its default applied.
func (s *ToolRunnerSpec) Scope() string {
	switch {
	case s.Workspace.Scope != "":
		return s.Workspace.Scope
	case s.Workspace.ClaimName != "":
		return ScopeShared
	}
	return ScopeSession
}

// OnlyForwards reports whether the runner passes every call to a URL, and so has no files or processes.
func (s *ToolRunnerSpec) OnlyForwards() bool {
	if s.MCPServer != nil {
		return s.MCPServer.URL != ""
	}
	return s.HTTP != nil && s.Image == ""
}

// SharesPods reports whether the runner's pods each serve many sessions.
func (s *ToolRunnerSpec) SharesPods() bool { return s.Scope() == ScopeShared || s.OnlyForwards() }

// IdleTimeout returns the workspace's idleTimeout, with its default applied.
func (s *ToolRunnerSpec) IdleTimeout() time.Duration {
	if s.Workspace.IdleTimeout == nil {
		return time.Hour
	}
	return s.Workspace.IdleTimeout.Duration
}

// Retain returns how long a suspended session is kept.
func (s *ToolRunnerSpec) Retain() time.Duration {
	if storage := s.Workspace.Storage; storage != nil && storage.Retain != nil {
		return storage.Retain.Duration
	}
	return 168 * time.Hour
}

// MaxSessions returns the workspace's maxSessions, with its default applied.
func (s *ToolRunnerSpec) MaxSessions() int {
	switch {
	case s.Workspace.MaxSessions > 0:
		return int(s.Workspace.MaxSessions)
	case s.SharesPods():
		return 10_000
	}
	return 100
}
