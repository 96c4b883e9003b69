package sasl

import (
	"crypto/md5"
	"crypto/rand"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// QOP is a quality of protection: what covers the traffic after the exchange.
type QOP string

const (
	Auth      QOP = "auth"
	Integrity QOP = "auth-int"
	Privacy   QOP = "auth-conf"
)

// ErrWrongPassword means that the two sides do not hold the same password.
var ErrWrongPassword = errors.New("the password does not match")

// firstUse is the nonce count. Nonces are never used twice.
const firstUse = "00000001"

// An exchange holds the values from which both sides derive proofs and keys.
type exchange struct {
	realm, uri, nonce, cnonce string
	qop                       QOP
	// secret is H(A1).
	secret [md5.Size]byte
}

func (e *exchange) derive(user, password, authzid string) {
	account := md5.Sum([]byte(user + ":" + e.realm + ":" + password))
	a1 := string(account[:]) + ":" + e.nonce + ":" + e.cnonce
	if authzid != "" {
		a1 += ":" + authzid
	}
	e.secret = md5.Sum([]byte(a1))
}

// proof returns the client's response for the method AUTHENTICATE, and the
// server's rspauth for an empty one.
func (e *exchange) proof(method string) string {
	a2 := method + ":" + e.uri
	if e.qop != Auth {
		a2 += ":" + strings.Repeat("0", 32)
	}
	return hexMD5(strings.Join([]string{hex.EncodeToString(e.secret[:]), e.nonce, firstUse, e.cnonce, string(e.qop), hexMD5(a2)}, ":"))
}

func hexMD5(s string) string {
	sum := md5.Sum([]byte(s))
	return hex.EncodeToString(sum[:])
}

func same(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// Server is the challenging side of one exchange.
type Server struct {
	exchange
	offer []QOP
}

// NewServer begins an exchange that accepts the given qualities of protection.
func NewServer(realm, uri string, offer ...QOP) *Server {
	return &Server{exchange{realm: realm, uri: uri, nonce: rand.Text()}, offer}
}

// Challenge returns the first message.
func (s *Server) Challenge() []byte {
	var qops []string
	for _, q := range s.offer {
		qops = append(qops, string(q))
	}
	b := fmt.Appendf(nil, "realm=%s,nonce=%s,qop=%s,charset=utf-8,", quote(s.realm), quote(s.nonce), quote(strings.Join(qops, ",")))
	if slices.Contains(s.offer, Privacy) {
		b = append(b, `cipher="rc4",`...)
	}
	return append(b, "algorithm=md5-sess"...)
}

// Verify checks the client's response against the password of the user that it
// names. It returns the last message, and the layer, which is nil for [Auth].
// An error from password is returned as it is.
func (s *Server) Verify(response []byte, password func(user string) (string, error)) ([]byte, *Layer, error) {
	d, err := parse(response)
	if err != nil {
		return nil, nil, err
	}
	s.qop, s.cnonce = d.qop(), d.get("cnonce")
	switch {
	case !slices.Contains(s.offer, s.qop):
		return nil, nil, fmt.Errorf("the protection %q was not offered", s.qop)
	case s.qop == Privacy && d.get("cipher") != "rc4":
		return nil, nil, fmt.Errorf("the cipher %q was not offered", d.get("cipher"))
	case d.get("nonce") != s.nonce || d.get("nc") != firstUse || s.cnonce == "":
		return nil, nil, errors.New("the response answers another challenge")
	case d.get("digest-uri") != s.uri:
		return nil, nil, fmt.Errorf("the response is meant for %q, not %q", d.get("digest-uri"), s.uri)
	}
	secret, err := password(d.get("username"))
	if err != nil {
		return nil, nil, err
	}
	// The authzid joins the digest, but never changes who the caller is.
	s.derive(d.get("username"), secret, d.get("authzid"))
	if !same(d.get("response"), s.proof("AUTHENTICATE")) {
		return nil, nil, ErrWrongPassword
	}
	return []byte("rspauth=" + s.proof("")), s.layer(toClient, toServer), nil
}

// Client is the responding side of one exchange.
type Client struct{ exchange }

// Respond answers a challenge with the first of the accepted qualities of
// protection that it offers.
func Respond(challenge []byte, uri, user, password string, accept ...QOP) (*Client, []byte, error) {
	d, err := parse(challenge)
	if err != nil {
		return nil, nil, err
	}
	offer := list(string(d.qop()))
	i := slices.IndexFunc(accept, func(q QOP) bool {
		return slices.Contains(offer, string(q)) && (q != Privacy || slices.Contains(list(d.get("cipher")), "rc4"))
	})
	if i < 0 {
		return nil, nil, fmt.Errorf("the server offers the protection %q, and the client needs one of %q", offer, accept)
	}
	c := &Client{exchange{realm: d.get("realm"), uri: uri, nonce: d.get("nonce"), cnonce: rand.Text(), qop: accept[i]}}
	c.derive(user, password, "")
	b := fmt.Appendf(nil, "charset=utf-8,username=%s,realm=%s,nonce=%s,nc=%s,cnonce=%s,digest-uri=%s,response=%s,qop=%s",
		quote(user), quote(c.realm), quote(c.nonce), firstUse, quote(c.cnonce), quote(uri), c.proof("AUTHENTICATE"), c.qop)
	if c.qop == Privacy {
		b = append(b, `,cipher="rc4"`...)
	}
	return c, b, nil
}

// Finish checks the server's last message, which proves that it knows the
// password too. The layer is nil for [Auth].
func (c *Client) Finish(message []byte) (*Layer, error) {
	d, err := parse(message)
	if err != nil {
		return nil, err
	}
	if !same(d.get("rspauth"), c.proof("")) {
		return nil, fmt.Errorf("the server failed to prove itself: %w", ErrWrongPassword)
	}
	return c.layer(toServer, toClient), nil
}
