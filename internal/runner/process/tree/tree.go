// Package tree finds, measures and signals the descendants of a supervisor.
package tree

// Tree is one command's processes: all the descendants of Root, their supervisor.
type Tree struct {
	Root int
	// Leader is the command's first process. Only systems without subreapers need it.
	Leader int
}

// Usage is what a tree holds at one moment.
type Usage struct {
	Processes int
	// Memory is in bytes, and leaves out mapped files, which the kernel can reclaim.
	Memory int64
}
