package main

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/toolcrib/toolcrib/internal/podspec"
	"github.com/toolcrib/toolcrib/internal/runner"
	"github.com/toolcrib/toolcrib/internal/session"
)

const keyFile = "key"

// prepareState makes the pod's key, and the files that are mounted in /etc. It keeps
// a key that is there, since an init container can run again while tickets name it.
func prepareState(dir string) (ed25519.PrivateKey, error) {
	if key, err := loadKey(dir); err == nil {
		return key, nil
	}
	for _, name := range podspec.UserFiles {
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o644); err != nil {
			return nil, err
		}
	}
	if err := os.WriteFile(filepath.Join(dir, keyFile), session.NewSeed(), 0o600); err != nil {
		return nil, err
	}
	return loadKey(dir)
}

func loadKey(dir string) (ed25519.PrivateKey, error) {
	seed, err := os.ReadFile(filepath.Join(dir, keyFile))
	if err != nil {
		return nil, fmt.Errorf("read the pod's key, which install makes: %w", err)
	}
	return session.KeyFromSeed(seed)
}

// nameUser gives the pod's user an entry in /etc/passwd, without which whoami, ssh and many libraries fail.
func nameUser(state, home string) error {
	users := fmt.Sprintf("root:x:0:0::/root:/bin/sh\n%s:x:%d:%d::%s:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n", runner.UserName, os.Getuid(), os.Getgid(), home)
	groups := fmt.Sprintf("root:x:0:\n%s:x:%d:\nnogroup:x:65534:\n", runner.UserName, os.Getgid())
	return errors.Join(os.WriteFile(filepath.Join(state, "passwd"), []byte(users), 0o644), os.WriteFile(filepath.Join(state, "group"), []byte(groups), 0o644))
}
