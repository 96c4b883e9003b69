package consensus

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/howdah-project/howdah/internal/pki"
)

const raftALPN = "howdah-raft"

// A member's Raft address is ID@HOST:PORT.
func memberAddress(id, endpoint string) raft.ServerAddress {
	return raft.ServerAddress(id + "@" + endpoint)
}

func splitAddress(address raft.ServerAddress) (id, endpoint string) {
	id, endpoint, _ = strings.Cut(string(address), "@")
	return id, endpoint
}

// streams carries Raft over the daemon's port. A connection begins with the id
// of the replica that it is meant for.
type streams struct {
	net.Listener
	id, endpoint, role string
	tls                *tls.Config
}

func (s *streams) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	id, endpoint := splitAddress(address)
	conn, err := tls.DialWithDialer(&net.Dialer{Timeout: timeout}, "tcp", endpoint, s.tls)
	if err != nil {
		return nil, err
	}
	if _, err := io.WriteString(conn, id); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (s *streams) Accept() (net.Conn, error) {
	conn, err := s.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &inbound{Conn: conn, admit: sync.OnceValue(func() error { return s.admit(conn.(*tls.Conn)) })}, nil
}

func (s *streams) admit(conn *tls.Conn) error {
	state := conn.ConnectionState()
	if peer := pki.PeerOf(&state); peer.Role != s.role {
		return fmt.Errorf("%s is not a %s", peer, s.role)
	}
	id := make([]byte, len(s.id))
	if _, err := io.ReadFull(conn, id); err != nil {
		return err
	}
	if string(id) != s.id {
		return fmt.Errorf("the call is for replica %q, which this one has replaced", id)
	}
	return nil
}

// Addr is the address that this replica gives to others.
func (s *streams) Addr() net.Addr { return advertised(memberAddress(s.id, s.endpoint)) }

type advertised string

func (advertised) Network() string  { return "tcp" }
func (a advertised) String() string { return string(a) }

// inbound checks its caller on the first read, so that a slow one holds up no other.
type inbound struct {
	net.Conn
	admit func() error
}

func (c *inbound) Read(p []byte) (int, error) {
	if err := c.admit(); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}
