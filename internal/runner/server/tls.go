package server

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/toolcrib/toolcrib/internal/session"
)

func tlsConfig(o Options) (*tls.Config, error) {
	own, err := session.ServerTLS(o.Key)
	if err != nil || o.TLSDir == "" {
		return own, err
	}
	certificate := &certificateFiles{dir: o.TLSDir, log: o.Logger}
	_, err = certificate.get(nil)
	return &tls.Config{MinVersion: tls.VersionTLS13, GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		if hello.ServerName == session.OwnKeyName {
			return &own.Certificates[0], nil
		}
		return certificate.get(hello)
	}}, err
}

// certificateFiles is a mounted TLS Secret. Handshakes are rare, as gateways
// keep their connections, so each one reads the files.
type certificateFiles struct {
	dir string
	log *slog.Logger

	mu          sync.Mutex
	chain, key  []byte
	certificate *tls.Certificate
}

// get keeps the last good pair while the files are missing or do not match.
func (c *certificateFiles) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	chain, chainErr := os.ReadFile(filepath.Join(c.dir, "tls.crt"))
	key, keyErr := os.ReadFile(filepath.Join(c.dir, "tls.key"))
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.certificate != nil && bytes.Equal(chain, c.chain) && bytes.Equal(key, c.key) {
		return c.certificate, nil
	}
	c.chain, c.key = chain, key
	pair, err := tls.X509KeyPair(chain, key)
	switch {
	case err == nil:
		c.certificate = &pair
	case c.certificate == nil:
		return nil, fmt.Errorf("the TLS certificate in %s: %w", c.dir, errors.Join(chainErr, keyErr, err))
	default:
		c.log.Error("cannot load the new TLS certificate, so the last good one stays", "error", err)
	}
	return c.certificate, nil
}
