package sasl

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/rc4"
	"encoding/binary"
	"errors"
	"hash"
)

const (
	macSize = 10
	// trailerSize covers the message type and the sequence number.
	trailerSize = 6

	// MaxPiece is the most that should be wrapped at once: with its overhead it
	// fits the buffer that RFC 2831 has every peer provide.
	MaxPiece = 65536 - macSize - trailerSize

	toServer = "client-to-server"
	toClient = "server-to-client"
)

var errTampered = errors.New("a protected message was altered, lost or replayed")

// A Layer protects the messages that follow an exchange. They must be
// unwrapped in the order in which they were wrapped.
type Layer struct{ out, in direction }

type direction struct {
	mac      hash.Hash
	cipher   *rc4.Cipher // nil without privacy
	sequence uint32
}

func (e *exchange) layer(out, in string) *Layer {
	if e.qop == Auth {
		return nil
	}
	return &Layer{e.direction(out), e.direction(in)}
}

func (e *exchange) direction(name string) direction {
	signing := md5.Sum(append(e.secret[:], "Digest session key to "+name+" signing key magic constant"...))
	d := direction{mac: hmac.New(md5.New, signing[:])}
	if e.qop == Privacy {
		sealing := md5.Sum(append(e.secret[:], "Digest H(A1) to "+name+" sealing key magic constant"...))
		d.cipher, _ = rc4.NewCipher(sealing[:]) // The key's size is valid.
	}
	return d
}

// sign returns the MAC and the trailer of the next message.
func (d *direction) sign(message []byte) (mac, trailer []byte) {
	trailer = binary.BigEndian.AppendUint32([]byte{0, 1}, d.sequence)
	d.sequence++
	d.mac.Reset()
	d.mac.Write(trailer[2:])
	d.mac.Write(message)
	return d.mac.Sum(nil)[:macSize], trailer
}

func (d *direction) crypt(b []byte) {
	if d.cipher != nil {
		d.cipher.XORKeyStream(b, b)
	}
}

// Private reports whether the layer encrypts.
func (l *Layer) Private() bool { return l.out.cipher != nil }

// Wrap appends the protected form of message to dst.
func (l *Layer) Wrap(dst, message []byte) []byte {
	start := len(dst)
	mac, trailer := l.out.sign(message)
	dst = append(append(dst, message...), mac...)
	l.out.crypt(dst[start:])
	return append(dst, trailer...)
}

// Unwrap checks a piece and returns its message, decrypted in place. After an
// error the layer is of no further use.
func (l *Layer) Unwrap(piece []byte) ([]byte, error) {
	n := len(piece) - macSize - trailerSize
	if n < 0 {
		return nil, errTampered
	}
	l.in.crypt(piece[:n+macSize])
	mac, trailer := l.in.sign(piece[:n])
	if !hmac.Equal(piece[n:], append(mac, trailer...)) {
		return nil, errTampered
	}
	return piece[:n], nil
}

// A Reader joins the messages of successive pieces into one stream.
type Reader struct {
	Layer *Layer
	// Next returns the next piece, which need only last until it is called again.
	Next func() ([]byte, error)
	rest []byte
}

func (r *Reader) Read(p []byte) (int, error) {
	for len(r.rest) == 0 {
		piece, err := r.Next()
		if err != nil {
			return 0, err
		}
		if r.rest, err = r.Layer.Unwrap(piece); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}
