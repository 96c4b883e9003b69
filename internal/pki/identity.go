package pki

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/howdah-project/howdah/internal/disk"
)

// User is the role of a person, as opposed to a process on a host.
const User = "user"

// HadoopALPN selects Hadoop's own protocols inside TLS.
const HadoopALPN = "hadoop"

// Peer is who a certificate names: a role on a host, or a user.
type Peer struct {
	Cluster string
	Role    string
	Host    string // the host's id; empty for a user
	User    string
}

func (p Peer) String() string {
	switch p.Role {
	case "":
		return "a caller without a certificate"
	case User:
		return "user " + p.User
	}
	return p.Role + " of host " + p.Host
}

func (p Peer) uri() *url.URL {
	return &url.URL{Scheme: "howdah", Host: p.Cluster, Path: "/" + p.Role + "/" + p.Host + p.User}
}

// PeerOf returns who is at the other end of a connection, or the zero Peer if
// it showed no certificate.
func PeerOf(state *tls.ConnectionState) Peer {
	if state == nil || len(state.VerifiedChains) == 0 {
		return Peer{}
	}
	return holder(state.VerifiedChains[0][0])
}

func holder(cert *x509.Certificate) Peer {
	if len(cert.URIs) != 1 {
		return Peer{}
	}
	uri := cert.URIs[0]
	role, name, _ := strings.Cut(strings.TrimPrefix(uri.Path, "/"), "/")
	if role == User {
		return Peer{Cluster: uri.Host, Role: role, User: name}
	}
	return Peer{Cluster: uri.Host, Role: role, Host: name}
}

// Identity is a key, its certificate and the authority that it trusts.
type Identity struct {
	pair  tls.Certificate
	caPEM []byte
	roots *x509.CertPool
}

// KeyFile is where a role's key lives in dir.
func KeyFile(dir, role string) string { return filepath.Join(dir, role+".key") }

// CertFile is where a role's certificate lives in dir.
func CertFile(dir, role string) string { return filepath.Join(dir, role+".crt") }

// Request makes a new key for the role in dir and returns a request to certify it.
func Request(dir, role string) ([]byte, error) {
	key, keyPEM, err := newKey()
	if err != nil {
		return nil, err
	}
	if err := disk.WriteFile(KeyFile(dir, role), keyPEM, 0o600); err != nil {
		return nil, err
	}
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	return encode("CERTIFICATE REQUEST", der), err
}

// Install stores what Authority.Sign returned beside the role's key, after
// checking that the two belong together.
func Install(dir, role string, chainPEM []byte) (*Identity, error) {
	id, err := open(dir, role, chainPEM)
	if err != nil {
		return nil, err
	}
	return id, disk.WriteFile(CertFile(dir, role), chainPEM, 0o644)
}

// Load opens the role's identity in dir.
func Load(dir, role string) (*Identity, error) {
	chainPEM, err := os.ReadFile(CertFile(dir, role))
	if err != nil {
		return nil, err
	}
	return open(dir, role, chainPEM)
}

func open(dir, role string, chainPEM []byte) (*Identity, error) {
	keyPEM, err := os.ReadFile(KeyFile(dir, role))
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(chainPEM, keyPEM)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", CertFile(dir, role), err)
	}
	if len(pair.Certificate) != 2 {
		return nil, fmt.Errorf("open %s: want a certificate and its authority", CertFile(dir, role))
	}
	caPEM := encode("CERTIFICATE", pair.Certificate[1])
	pair.Certificate = pair.Certificate[:1]
	roots, err := pool(caPEM)
	return &Identity{pair: pair, caPEM: caPEM, roots: roots}, err
}

// Peer returns who the identity is.
func (id *Identity) Peer() Peer { return holder(id.pair.Leaf) }

// CA returns the authority's certificate in PEM.
func (id *Identity) CA() []byte { return id.caPEM }

// ServerTLS verifies a client's certificate if it shows one. Holders of a
// Hadoop token have none, so whoever serves a connection checks PeerOf.
func (id *Identity) ServerTLS() *tls.Config {
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{id.pair},
		ClientCAs:    id.roots,
		ClientAuth:   tls.VerifyClientCertIfGiven,
	}
}

// ClientTLS shows the identity, and accepts only a server of this cluster that
// has the role.
func (id *Identity) ClientTLS(serverRole string) *tls.Config {
	config := clientTLS(id.roots, serverRole)
	config.Certificates = []tls.Certificate{id.pair}
	return config
}

// AnonymousTLS is ClientTLS for a client that has a token and no certificate.
func AnonymousTLS(caPEM []byte, serverRole string) (*tls.Config, error) {
	roots, err := pool(caPEM)
	if err != nil {
		return nil, err
	}
	return clientTLS(roots, serverRole), nil
}

func clientTLS(roots *x509.CertPool, serverRole string) *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS13, RootCAs: roots, ServerName: serverName(serverRole)}
}

func serverName(role string) string { return role + ".howdah" }

func pool(caPEM []byte) (*x509.CertPool, error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(caPEM) {
		return nil, errors.New("the cluster's authority is not a certificate in PEM")
	}
	return roots, nil
}
