package main

import (
	"archive/tar"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// builtPrograms returns a directory in which each program holds its architecture's name.
func builtPrograms(t *testing.T) string {
	t.Helper()
	root := t.TempDir()
	for _, architecture := range []string{"amd64", "arm64"} {
		dir := filepath.Join(root, "linux-"+architecture)
		if err := os.Mkdir(dir, 0o755); err != nil {
			t.Fatal(err)
		}
		for _, program := range programs {
			if err := os.WriteFile(filepath.Join(dir, program), []byte(architecture), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	return root
}

func fileOf(t *testing.T, image v1.Image, path string) []byte {
	t.Helper()
	files := mutate.Extract(image)
	defer files.Close()
	for archive := tar.NewReader(files); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			t.Fatalf("the image has no %s", path)
		} else if err != nil {
			t.Fatal(err)
		}
		if header.Name == path {
			data, err := io.ReadAll(archive)
			if err != nil {
				t.Fatal(err)
			}
			return data
		}
	}
}

func TestArchiveHoldsProgramsAndRootCertificates(t *testing.T) {
	archive := filepath.Join(t.TempDir(), "image.tar")
	if err := run(options{name: "toolcrib:dev", programs: builtPrograms(t), architectures: "arm64", archive: archive}); err != nil {
		t.Fatal(err)
	}
	image, err := tarball.ImageFromPath(archive, nil)
	if err != nil {
		t.Fatal(err)
	}
	if got := string(fileOf(t, image, "usr/local/bin/toolcrib-runner")); got != "arm64" {
		t.Errorf("the runner is the one built for %q, want arm64", got)
	}
	if !x509.NewCertPool().AppendCertsFromPEM(fileOf(t, image, "etc/ssl/certs/ca-certificates.crt")) {
		t.Error("the image trusts no authority")
	}
}

func TestPushServesEachArchitecture(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	tag := strings.TrimPrefix(server.URL, "http://") + "/toolcrib:dev"
	if err := run(options{name: tag, programs: builtPrograms(t), architectures: "amd64 arm64", push: true}); err != nil {
		t.Fatal(err)
	}
	reference, err := name.NewTag(tag)
	if err != nil {
		t.Fatal(err)
	}
	for _, architecture := range []string{"amd64", "arm64"} {
		image, err := remote.Image(reference, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: architecture}))
		if err != nil {
			t.Fatal(err)
		}
		if got := string(fileOf(t, image, "usr/local/bin/toolcrib")); got != architecture {
			t.Errorf("the %s image holds the program for %s", architecture, got)
		}
	}
}
