// Package runner runs tools for callers: it checks the grant and the
// arguments, and gives each call a workspace, a turn and a back end.
package runner
