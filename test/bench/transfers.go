package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
)

// filesPath is the gateway's route, and also the mock's.
const filesPath = "/v1/files/"

// timeTransfers times copying a file into and out of a workspace, beside a plain server that syncs what it is sent.
func (s *suite) timeTransfers(ctx context.Context) {
	for _, file := range []struct {
		size  string
		bytes int
	}{{"4KiB", 4 << 10}, {"16MiB", 16 << 20}} {
		content := noise(file.bytes)
		for _, clients := range s.clients {
			for _, direction := range []string{"upload", "download"} {
				contenders := each(s.ordinary, func(d *deployment) contender {
					return transfer(d.name, d.gateway.Pid, d.gateway.url, direction == "upload", content)
				})
				contenders = append(contenders, transfer(mockFloor, 0, s.mock, direction == "upload", content))
				s.compare(ctx, "http/"+direction+"-"+file.size, clients, contenders)
			}
		}
	}
}

// transfer gives each client a file of its own, which must first go up and come down unchanged.
func transfer(name string, pid int, server string, isUpload bool, content []byte) contender {
	var clients atomic.Int64
	return contender{name: name, pid: pid, connect: func(ctx context.Context) (attempt, error) {
		c, url := newClient(ctx, nil), fmt.Sprint(server, filesPath, "transfer-", clients.Add(1))
		upload := func(ctx context.Context) (sample, error) { return c.do(ctx, http.MethodPut, url, content) }
		download := func(ctx context.Context) (sample, error) {
			timed, err := c.do(ctx, http.MethodGet, url, nil)
			if err == nil && !bytes.Equal(c.body.Bytes(), content) {
				err = fmt.Errorf("got %d bytes that are not the file's %d", c.body.Len(), len(content))
			}
			return timed, err
		}
		_, uploadErr := upload(ctx)
		_, downloadErr := download(ctx)
		if isUpload {
			return upload, errors.Join(uploadErr, downloadErr)
		}
		return download, errors.Join(uploadErr, downloadErr)
	}}
}
