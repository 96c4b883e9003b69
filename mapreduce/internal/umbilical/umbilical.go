package umbilical

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/gob"
	"errors"
	"math/big"
	"net"
	"time"

	"github.com/howdah-project/howdah/internal/hadoop/token"
	"github.com/howdah-project/howdah/mapreduce/internal/input"
	"github.com/howdah-project/howdah/mapreduce/internal/tracker"
)

// The arguments with which a job's executable runs in a container.
const (
	Argument = "howdah-mapreduce"
	Master   = "master"
	Worker   = "worker"
)

// The secrets in a container's credentials. The submitter sets the first two.
const (
	PlanPath   = "howdah.mapreduce.plan"
	ShuffleKey = "howdah.mapreduce.shuffle"
	address    = "howdah.mapreduce.address"
	seed       = "howdah.mapreduce.seed"
)

const (
	// Heartbeat is how often a worker reports while it runs a task.
	Heartbeat = 200 * time.Millisecond
	// Silence is how long an end waits for what the other owes it.
	Silence = 30 * time.Second
)

// Hello is a worker's first message.
type Hello struct{ Container string }

// Assignment is one task attempt.
type Assignment struct {
	Job       string
	Args      []string
	MemoryMiB int64
	Kind      tracker.Kind
	Task      int
	Name      string // such as attempt_1700000000000_0001_m_000003_0
	Reducers  int

	// For a sample or a map.
	Chunks []input.Chunk
	// For a map of a job with total order: the first key of each later partition.
	Boundaries [][]byte
	// For a reduce, by map.
	Sources []Source
	// The file to write, for a reduce or for a map of a job without reduces.
	Output string
}

// Source is where a map's output is.
type Source struct {
	Node, Name string
	Widest     int // see sorter.Segment
}

// Report is a running attempt's progress, from 0 to 1.
type Report struct {
	Progress float64
	Result   *Result
}

// Result is how an attempt ended.
type Result struct {
	Failure    *Failure
	Counters   tracker.Counters
	Boundaries [][]byte // from a sample
	Widest     int      // from a map, for its Source
}

// Failure is why an attempt failed.
type Failure struct {
	Why string
	// Final means that it would fail again.
	Final bool
	// Lost is set if the fault lies with a map's output.
	Lost *Lost
}

// Lost names an element of Assignment.Sources that could not be read.
type Lost struct {
	Source      int
	Unreachable bool
}

// Secret returns a secret by its name, or nil.
func Secret(c *token.Credentials, name string) []byte {
	for _, s := range c.Secrets {
		if s.Name == name {
			return s.Value
		}
	}
	return nil
}

// config makes the certificate that both ends show and trust. Ed25519 signatures
// are deterministic, so the same seed gives the same certificate.
func config(seed []byte) (*tls.Config, error) {
	if len(seed) != ed25519.SeedSize {
		return nil, errors.New("the container has no key for its ApplicationMaster")
	}
	key := ed25519.NewKeyFromSeed(seed)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), DNSNames: []string{Master},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: Master, ClientAuth: tls.RequireAndVerifyClientCert,
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}, RootCAs: trusted, ClientCAs: trusted,
	}, nil
}

// Listen binds a free port on the host's address. It returns the secrets with
// which a worker can Dial it.
func Listen(host string) (net.Listener, []token.Secret, error) {
	key := make([]byte, ed25519.SeedSize)
	rand.Read(key)
	c, err := config(key)
	if err != nil {
		return nil, nil, err
	}
	listener, err := tls.Listen("tcp", net.JoinHostPort(host, "0"), c)
	if err != nil {
		return nil, nil, err
	}
	return listener, []token.Secret{{Name: seed, Value: key}, {Name: address, Value: []byte(listener.Addr().String())}}, nil
}

// Dial connects a worker to its ApplicationMaster.
func Dial(ctx context.Context, credentials *token.Credentials) (*Conn, error) {
	c, err := config(Secret(credentials, seed))
	if err != nil {
		return nil, err
	}
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: Silence}, Config: c}
	conn, err := dialer.DialContext(ctx, "tcp", string(Secret(credentials, address)))
	if err != nil {
		return nil, err
	}
	return NewConn(conn), nil
}

// Conn carries messages. One goroutine may send while another receives.
type Conn struct {
	net.Conn
	*gob.Encoder
	*gob.Decoder
}

// NewConn takes a connection from Listen's listener.
func NewConn(conn net.Conn) *Conn { return &Conn{conn, gob.NewEncoder(conn), gob.NewDecoder(conn)} }
