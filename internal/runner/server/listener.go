package server

import (
	"bufio"
	"context"
	"crypto/tls"
	"net"
	"net/http"
)

// mixedListener serves TLS and plain HTTP on one port. Calls need TLS. The kubelet's probes,
// and the question of which pod has a session, come from peers that do not know the pod's key.
type mixedListener struct {
	net.Listener
	config *tls.Config
}

func (l mixedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &mixedConn{Conn: conn, config: l.config}, nil
}

// mixedConn chooses by its first byte. A server reads before it writes, so the choice needs no lock.
type mixedConn struct {
	net.Conn
	config    *tls.Config
	stream    net.Conn
	encrypted bool
}

// tlsHandshake is the first byte of a TLS connection, and of no HTTP method.
const tlsHandshake = 22

func (c *mixedConn) Read(p []byte) (int, error) {
	if c.stream == nil {
		reader := bufio.NewReaderSize(c.Conn, 16)
		first, err := reader.Peek(1)
		if err != nil {
			return 0, err
		}
		c.stream, c.encrypted = peekedConn{c.Conn, reader}, first[0] == tlsHandshake
		if c.encrypted {
			c.stream = tls.Server(c.stream, c.config)
		}
	}
	return c.stream.Read(p)
}

func (c *mixedConn) Write(p []byte) (int, error) {
	if c.stream == nil {
		return c.Conn.Write(p)
	}
	return c.stream.Write(p)
}

type peekedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c peekedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

type connKey struct{}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

func isEncrypted(r *http.Request) bool { return r.Context().Value(connKey{}).(*mixedConn).encrypted }
