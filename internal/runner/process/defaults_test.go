package process

import (
	"testing"
	"testing/fstest"
)

func TestDefaultLimitsFollowTheContainer(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  Limits
	}{
		"no limit": {
			map[string]string{"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "max\n"},
			Limits{Memory: 6 << 30, Processes: 512},
		},
		"cgroup v2, limited further up": {
			map[string]string{
				"proc/self/cgroup": "0::/pod/box\n", "sys/fs/cgroup/pod/box/memory.max": "max\n",
				"sys/fs/cgroup/pod/memory.max": "1073741824\n", "sys/fs/cgroup/pod/pids.max": "200\n",
			},
			Limits{Memory: 768 << 20, Processes: 100},
		},
		"cgroup v1, mounted at the container's own": {
			map[string]string{
				"proc/self/cgroup":                           "8:pids:/kubepods/a\n4:memory:/kubepods/a\n",
				"sys/fs/cgroup/memory/memory.limit_in_bytes": "134217728\n", "sys/fs/cgroup/pids/pids.max": "4096\n",
			},
			Limits{Memory: 96 << 20, Processes: 512},
		},
	} {
		root := fstest.MapFS{"proc/meminfo": {Data: []byte("MemTotal:  8388608 kB\nMemFree: 1 kB\n")}}
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := defaultLimits(root); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
