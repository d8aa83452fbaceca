package compile

// CachedTools is how many tools the compiler has prepared and not yet dropped.
func (c *Compiler) CachedTools() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.prepared)
}
