//go:build !linux

package process

import "os"

// Landlock returns 0: only Linux has it.
func Landlock() int { return 0 }

func newRuleset(Access) (*os.File, error) { return nil, nil }
