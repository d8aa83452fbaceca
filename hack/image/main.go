// Command image packs the built programs into a container image, with no Docker.
package main

import (
	"flag"
	"fmt"
	"log"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

type options struct {
	name, programs, architectures string
	archive, layout               string
	push                          bool
}

func main() {
	var o options
	flag.StringVar(&o.name, "name", "", "the image's NAME:TAG")
	flag.StringVar(&o.programs, "programs", "bin", "the directory that holds linux-ARCH/ for each architecture")
	flag.StringVar(&o.architectures, "architectures", "amd64", "architectures, separated by spaces")
	flag.StringVar(&o.archive, "archive", "", "write the first architecture's image to this file, as docker save would")
	flag.StringVar(&o.layout, "layout", "", "write every architecture's image to this directory, as an OCI layout")
	flag.BoolVar(&o.push, "push", false, "push every architecture's image, with the credentials of docker login")
	flag.Parse()
	log.SetFlags(0)
	if err := run(o); err != nil {
		log.Fatal("image: ", err)
	}
}

func run(o options) error {
	tag, err := name.NewTag(o.name)
	if err != nil {
		return fmt.Errorf("%q is not a NAME:TAG: %w", o.name, err)
	}
	var first v1.Image
	var index v1.ImageIndex = empty.Index
	for architecture := range strings.FieldsSeq(o.architectures) {
		platform := v1.Platform{OS: "linux", Architecture: architecture}
		image, err := build(filepath.Join(o.programs, "linux-"+architecture), platform)
		if err != nil {
			return err
		}
		if first == nil {
			first = image
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	switch {
	case o.push:
		return remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain))
	case o.layout != "":
		return writeLayout(o.layout, tag, index)
	default:
		return tarball.WriteToFile(o.archive, tag, first)
	}
}

func writeLayout(dir string, tag name.Tag, index v1.ImageIndex) error {
	path, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	return path.AppendIndex(index, layout.WithAnnotations(map[string]string{
		"org.opencontainers.image.ref.name": tag.TagStr(),
		// containerd knows Docker Hub as docker.io, the name that the kubelet asks for.
		"io.containerd.image.name": strings.Replace(tag.Name(), name.DefaultRegistry, "docker.io", 1),
	}))
}
