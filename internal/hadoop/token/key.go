package token

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
)

// ErrUnknownKey means that the key which signed a token is not, or no longer, held.
var ErrUnknownKey = errors.New("unknown signing key")

// A Key signs tokens, which name it by its id.
type Key struct {
	ID     uint32
	Secret []byte
}

// NewKey returns a random key.
func NewKey(id uint32) Key { return Key{ID: id, Secret: random(32)} }

func random(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}

// Sign returns the password of the token with this kind and identifier.
func (k Key) Sign(kind string, identifier []byte) []byte {
	mac := hmac.New(sha256.New, k.Secret)
	_, _ = io.WriteString(mac, kind+"\x00") // A hash never fails.
	mac.Write(identifier)
	return mac.Sum(nil)
}

// Issue returns the signed token, with no service.
func (k Key) Issue(kind string, identifier []byte) Token {
	return Token{Identifier: identifier, Password: k.Sign(kind, identifier), Kind: kind}
}

// Signed reports whether this key issued t as a token of the given kind.
func (k Key) Signed(kind string, t Token) bool {
	return hmac.Equal(t.Password, k.Sign(kind, t.Identifier))
}

// Keys are the keys that a server accepts.
type Keys []Key

// Find returns the key with the id, or an error that matches [ErrUnknownKey].
func (ks Keys) Find(id uint32) (Key, error) {
	for _, k := range ks {
		if k.ID == id {
			return k, nil
		}
	}
	return Key{}, fmt.Errorf("%w %d", ErrUnknownKey, id)
}

// EncryptionKey returns a key with which a client opens encrypted block
// streams. The client drops it at the given time; DataNodes accept it for as
// long as they hold k.
func (k Key) EncryptionKey(pool string, expires time.Time) *hdfspb.DataEncryptionKeyProto {
	nonce := random(16)
	return &hdfspb.DataEncryptionKeyProto{
		KeyId: &k.ID, BlockPoolId: &pool, Nonce: nonce,
		EncryptionKey: k.EncryptionSecret(nonce),
		ExpiryDate:    new(uint64(expires.UnixMilli())),
	}
}

// EncryptionSecret recomputes the secret of an [Key.EncryptionKey] from its nonce.
func (k Key) EncryptionSecret(nonce []byte) []byte { return k.Sign("data encryption key", nonce) }
