// Package jq compiles the jq filters of tools and models.
package jq

import (
	"fmt"

	"github.com/itchyny/gojq"
)

// Compile returns a filter that can read only its input: no environment, files, modules or further inputs.
func Compile(filter string) (code *gojq.Code, err error) {
	query, err := gojq.Parse(filter)
	if err == nil {
		code, err = gojq.Compile(query)
	}
	if err != nil {
		return nil, fmt.Errorf("not a valid jq filter: %.200w", err)
	}
	return code, nil
}
