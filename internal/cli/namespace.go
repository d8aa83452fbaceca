package cli

import "github.com/toolcrib/toolcrib/internal/admin"

// openNamespace returns the namespace that the flags choose, to act in with the person's own rights.
func (c *cluster) openNamespace() (*admin.Namespace, error) {
	config, _, err := c.config()
	if err != nil {
		return nil, err
	}
	kube, name, err := c.connect()
	return &admin.Namespace{Name: name, Client: kube, Config: config}, err
}
