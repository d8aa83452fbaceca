// Package tree finds, measures and signals the descendants of a supervisor.
//
// Supervisors run this code, so it shares package supervisor's limits on imports.
package tree

// Tree is one command's processes: everything below Root, which is their
// supervisor, starting with Leader.
type Tree struct {
	Root, Leader int
}

// Usage is what a tree holds at one moment.
type Usage struct {
	Processes int
	// Memory is in bytes, and leaves out mapped files, which the kernel can reclaim.
	Memory int64
}
