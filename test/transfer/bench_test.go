package transfer

import (
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

const benchmarkBytes = 1 << 30

// BenchmarkTransfer copies 1 GiB from a file to a file. "plain" is net/http's own file
// server, and a handler that writes and syncs a file, as an upload does.
// heap-MiB is all that the client, the gateway and the runner allocated together.
func BenchmarkTransfer(b *testing.B) {
	dir := b.TempDir()
	source, copied := filepath.Join(dir, "source"), filepath.Join(dir, "copy")
	cluster, local := start(b, setup{inCluster: true}), start(b, setup{})
	cluster.put("ready", "")
	cluster.check(save(source, io.LimitReader(rand.Reader, benchmarkBytes), true))
	cluster.check(errors.Join(os.Link(source, cluster.path("source")), os.Link(source, local.path("source"))))
	plain := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			http.ServeFile(w, r, source)
		} else if err := save(copied, r.Body, true); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}))
	defer plain.Close()

	for _, to := range []struct{ name, url, uploaded string }{
		{"plain", plain.URL + "/", copied}, {"cluster", cluster.url + files, cluster.path("copy")}, {"local", local.url + files, local.path("copy")},
	} {
		b.Run("download/"+to.name, func(b *testing.B) {
			measure(b, copied, func() error {
				response, err := http.Get(to.url + "source")
				if err != nil {
					return err
				}
				defer response.Body.Close()
				return save(copied, response.Body, false)
			})
		})
		b.Run("upload/"+to.name, func(b *testing.B) {
			measure(b, to.uploaded, func() error { return upload(source, to.url+"copy") })
		})
	}
}

// measure times a transfer that makes the file copied.
func measure(b *testing.B, copied string, transfer func() error) {
	b.SetBytes(benchmarkBytes)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for b.Loop() {
		err := transfer()
		b.StopTimer()
		if info, statErr := os.Stat(copied); err != nil || statErr != nil || info.Size() != benchmarkBytes || os.Remove(copied) != nil {
			b.Fatal("the copy is not whole: ", err, statErr)
		}
		b.StartTimer()
	}
	runtime.ReadMemStats(&after)
	b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/float64(b.N)/(1<<20), "heap-MiB")
}

func upload(source, url string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	request, _ := http.NewRequest(http.MethodPut, url, file)
	request.ContentLength = benchmarkBytes
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func save(name string, content io.Reader, sync bool) error {
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	if _, err = io.Copy(file, content); err == nil && sync {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}
