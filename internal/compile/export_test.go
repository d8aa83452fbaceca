package compile

// CachedTools is how many forms of tools the compiler has prepared and still holds.
func (c *Compiler) CachedTools() (count int) {
	for _, namespace := range c.tools {
		for _, tool := range namespace {
			count += len(tool.prepared)
		}
	}
	return count
}
