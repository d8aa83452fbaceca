// Package crd holds the generated CustomResourceDefinitions, so that the
// command line checks files by the same rules as the API server.
package crd

import "embed"

// Files has one YAML file for each resource.
//
//go:embed toolcrib.dev_*.yaml
var Files embed.FS
