package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"
)

const (
	lifetime = 10 * 365 * 24 * time.Hour
	// backdate lets a host whose clock is behind accept a new certificate.
	backdate = 48 * time.Hour
)

// NewID returns a random id for a cluster, a host or a replica.
func NewID() string {
	var id [8]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

// Authority signs the certificates of one cluster.
type Authority struct {
	pair    tls.Certificate
	certPEM []byte
	keyPEM  []byte
}

// NewAuthority makes the authority of a new cluster.
func NewAuthority(cluster string) (*Authority, error) {
	key, keyPEM, err := newKey()
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "Howdah " + cluster, SerialNumber: cluster},
		NotBefore:             time.Now().Add(-backdate),
		NotAfter:              time.Now().Add(2 * lifetime),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		IsCA:                  true,
		MaxPathLenZero:        true,
		BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, fmt.Errorf("make the certificate authority: %w", err)
	}
	return ParseAuthority(encode("CERTIFICATE", der), keyPEM)
}

// ParseAuthority opens an authority from its certificate and key.
func ParseAuthority(certPEM, keyPEM []byte) (*Authority, error) {
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, fmt.Errorf("open the certificate authority: %w", err)
	}
	return &Authority{pair: pair, certPEM: certPEM, keyPEM: keyPEM}, nil
}

// Certificate returns the authority's certificate in PEM.
func (a *Authority) Certificate() []byte { return a.certPEM }

// Key returns the signing key in PEM.
func (a *Authority) Key() []byte { return a.keyPEM }

// Sign certifies that the key in a request belongs to the peer, whose cluster
// is the authority's. Nothing but the key is taken from the request. A host's
// address is added for clients that verify by address. The result is the
// certificate followed by the authority's own, in PEM.
func (a *Authority) Sign(requestPEM []byte, peer Peer, address string) ([]byte, error) {
	block, _ := pem.Decode(requestPEM)
	if block == nil {
		return nil, errors.New("the certificate request is not in PEM")
	}
	request, err := x509.ParseCertificateRequest(block.Bytes)
	if err == nil {
		err = request.CheckSignature()
	}
	if err != nil {
		return nil, fmt.Errorf("read the certificate request: %w", err)
	}
	if strings.HasSuffix(strings.ToLower(strings.TrimRight(address, ".")), serverName("")) {
		return nil, fmt.Errorf("%s cannot be a host's address: names that end in %s stand for roles", address, serverName(""))
	}
	peer.Cluster = a.pair.Leaf.Subject.SerialNumber
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: peer.Role},
		URIs:        []*url.URL{peer.uri()},
		NotBefore:   time.Now().Add(-backdate),
		NotAfter:    time.Now().Add(lifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if peer.Role != User {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
		template.DNSNames = []string{serverName(peer.Role)}
		if ip := net.ParseIP(address); ip != nil {
			template.IPAddresses = []net.IP{ip}
		} else if address != "" {
			template.DNSNames = append(template.DNSNames, address)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.pair.Leaf, request.PublicKey, a.pair.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("sign for %s: %w", peer, err)
	}
	return append(encode("CERTIFICATE", der), a.certPEM...), nil
}

// Issue makes a key in dir and certifies it, for a holder on this machine.
func (a *Authority) Issue(dir string, peer Peer, address string) (*Identity, error) {
	request, err := Request(dir, peer.Role)
	if err != nil {
		return nil, err
	}
	chain, err := a.Sign(request, peer, address)
	if err != nil {
		return nil, err
	}
	return Install(dir, peer.Role, chain)
}

func newKey() (*ecdsa.PrivateKey, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return key, encode("PRIVATE KEY", der), err
}

func encode(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}
