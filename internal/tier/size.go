package tier

import "fmt"

// Size is an amount of each thing that a view limits: tokens, tools and bytes.
type Size struct {
	Tokens int
	Tools  int
	Bytes  int
}

// Plus returns both sizes together.
func (s Size) Plus(other Size) Size {
	return Size{s.Tokens + other.Tokens, s.Tools + other.Tools, s.Bytes + other.Bytes}
}

func (s Size) minus(other Size) Size {
	return Size{s.Tokens - other.Tokens, s.Tools - other.Tools, s.Bytes - other.Bytes}
}

// limit names one of a view's limits.
type limit uint8

const (
	noLimit limit = iota
	tokenLimit
	toolLimit
	byteLimit
)

// exceeds returns the first limit in room that s goes over, or noLimit.
func (s Size) exceeds(room Size) limit {
	switch {
	case s.Tools > room.Tools:
		return toolLimit
	case s.Tokens > room.Tokens:
		return tokenLimit
	case s.Bytes > room.Bytes:
		return byteLimit
	default:
		return noLimit
	}
}

func (l limit) describe(limits Size) string {
	switch l {
	case toolLimit:
		return fmt.Sprintf("the limit of %d tools", limits.Tools)
	case byteLimit:
		return "a ConfigMap's size"
	default:
		return fmt.Sprintf("the budget of %d tokens", limits.Tokens)
	}
}
