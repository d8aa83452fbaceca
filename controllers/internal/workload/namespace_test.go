package workload

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestDefaultsAreFittedToLimitRanges(t *testing.T) {
	var agent corev1.Container
	_ = yaml.Unmarshal([]byte("resources: {limits: {memory: 900Mi}}"), &agent)
	for ranges, want := range map[string]string{
		"[]": "10m/0 32Mi/512Mi",
		"[{type: Container, max: {memory: 2Gi}}]":                                            "10m/0 32Mi/512Mi",
		"[{type: Container, max: {memory: 256Mi}}]":                                          "10m/0 32Mi/256Mi",
		"[{type: Container, max: {memory: 16Mi}}]":                                           "10m/0 16Mi/16Mi",
		"[{type: Container, min: {memory: 1Gi, cpu: 100m}}]":                                 "100m/0 1Gi/1Gi",
		"[{type: Container, default: {cpu: 1}, maxLimitRequestRatio: {cpu: 3, memory: 2}}]":  "334m/1 256Mi/512Mi",
		"[{type: Pod, max: {memory: 1Gi}}]":                                                  "10m/0 32Mi/124Mi",
		"[{type: Container, max: {memory: 300Mi}}, {type: Container, max: {memory: 200Mi}}]": "10m/0 32Mi/200Mi",
	} {
		var items []corev1.LimitRangeItem
		var r corev1.ResourceRequirements
		_ = yaml.Unmarshal([]byte(ranges), &items)
		_ = yaml.Unmarshal([]byte("{requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 512Mi}}"), &r)
		r = Fit(r, items, agent)
		if got := fmt.Sprintf("%v/%v %v/%v", r.Requests.Cpu(), r.Limits.Cpu(), r.Requests.Memory(), r.Limits.Memory()); got != want {
			t.Errorf("within %s: got %s, want %s", ranges, got, want)
		}
	}
}
