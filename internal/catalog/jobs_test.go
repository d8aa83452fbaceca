package catalog

import (
	"strings"
	"testing"
)

func TestSettingsThatCannotHoldForAJobAreRefused(t *testing.T) {
	for _, builtin := range []Builtin{Start, Job} {
		for field, edit := range map[string]func(*Definition){
			"":                    func(*Definition) {},
			"readOnly":            func(d *Definition) { d.ReadOnly = true },
			"run.cache.ttl":       func(d *Definition) { d.Run.Cache.TTL = 1 },
			"run.killAfterOutput": func(d *Definition) { d.Run.KillAfterOutput = 1 },
		} {
			d := Definition{Tool: Tool{Name: "tool", Priority: Medium}, Run: &Run{Runner: "main", Builtin: builtin}}
			edit(&d)
			if err := d.Check(); (err == nil) != (field == "") || err != nil && !strings.HasPrefix(err.Error(), "spec."+field+":") {
				t.Errorf("%s with %q: got %v", builtin, field, err)
			}
		}
	}
}
