package transfer

import (
	"bufio"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
	"github.com/howdah-project/howdah/internal/hadoop/sasl"
	"github.com/howdah-project/howdah/internal/hadoop/token"
)

// EncryptionMagic opens a connection that asks for Hadoop's own encryption: a
// DIGEST-MD5 exchange, whose privacy layer then carries the keys for AES-CTR.
const EncryptionMagic = "\xde\xad\xbe\xef"

const (
	saslRealm = "0"
	saslURI   = "hdfs/0"
	aesCTR    = hdfspb.CipherSuiteProto_AES_CTR_NOPADDING
)

var errStaleKey = errors.New("the DataNode does not know the encryption key")

type handshake = hdfspb.DataTransferEncryptorMessageProto

func (c *Conn) sendHandshake(payload []byte, options ...*hdfspb.CipherOptionProto) error {
	return c.Send(&handshake{Status: hdfspb.DataTransferEncryptorMessageProto_SUCCESS.Enum(), Payload: payload, CipherOption: options})
}

func (c *Conn) readHandshake() (*handshake, error) {
	m := new(handshake)
	if err := c.Read(m); err != nil {
		return nil, err
	}
	switch m.GetStatus() {
	case hdfspb.DataTransferEncryptorMessageProto_SUCCESS:
		return m, nil
	case hdfspb.DataTransferEncryptorMessageProto_ERROR_UNKNOWN_KEY:
		return nil, errStaleKey
	}
	return nil, fmt.Errorf("set up encryption: %s", m.GetMessage())
}

// offerEncryption is the client's side.
func (c *Conn) offerEncryption(key *hdfspb.DataEncryptionKeyProto) error {
	if _, err := c.w.WriteString(EncryptionMagic); err != nil {
		return err
	}
	if err := c.sendHandshake([]byte{}); err != nil {
		return err
	}
	m, err := c.readHandshake()
	if err != nil {
		return err
	}
	encode := base64.StdEncoding.EncodeToString
	user := fmt.Sprintf("%d %s %s", int32(key.GetKeyId()), key.GetBlockPoolId(), encode(key.Nonce))
	exchange, response, err := sasl.Respond(m.Payload, saslURI, user, encode(key.EncryptionKey), sasl.Privacy)
	if err != nil {
		return err
	}
	if err := c.sendHandshake(response, &hdfspb.CipherOptionProto{Suite: aesCTR.Enum()}); err != nil {
		return err
	}
	if m, err = c.readHandshake(); err != nil {
		return err
	}
	layer, err := exchange.Finish(m.Payload)
	if err != nil {
		return err
	}
	if len(m.CipherOption) == 0 {
		c.useLayer(layer)
		return nil
	}
	option := m.CipherOption[0]
	inKey, inErr := layer.Unwrap(option.InKey)
	outKey, outErr := layer.Unwrap(option.OutKey)
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	return c.useAES(outKey, option.OutIv, inKey, option.InIv)
}

// AcceptEncryption is the DataNode's side, once [EncryptionMagic] has been
// read. keys returns the keys of a block pool.
func (c *Conn) AcceptEncryption(keys func(pool string) token.Keys) error {
	if _, err := c.readHandshake(); err != nil {
		return err
	}
	exchange := sasl.NewServer(saslRealm, saslURI, sasl.Privacy)
	if err := c.sendHandshake(exchange.Challenge()); err != nil {
		return err
	}
	m, err := c.readHandshake()
	if err != nil {
		return err
	}
	proof, layer, err := exchange.Verify(m.Payload, func(user string) (string, error) { return password(user, keys) })
	if err != nil {
		status := hdfspb.DataTransferEncryptorMessageProto_ERROR
		if errors.Is(err, token.ErrUnknownKey) {
			status = hdfspb.DataTransferEncryptorMessageProto_ERROR_UNKNOWN_KEY
		}
		return errors.Join(err, c.Send(&handshake{Status: &status, Message: new(err.Error())}))
	}
	if !slices.ContainsFunc(m.CipherOption, func(o *hdfspb.CipherOptionProto) bool { return o.GetSuite() == aesCTR }) {
		defer c.useLayer(layer)
		return c.sendHandshake(proof)
	}
	var secrets [4][aes.BlockSize]byte
	for i := range secrets {
		rand.Read(secrets[i][:])
	}
	inKey, inIV, outKey, outIV := secrets[0][:], secrets[1][:], secrets[2][:], secrets[3][:]
	if err := c.sendHandshake(proof, &hdfspb.CipherOptionProto{
		Suite: aesCTR.Enum(), InKey: layer.Wrap(nil, inKey), InIv: inIV, OutKey: layer.Wrap(nil, outKey), OutIv: outIV,
	}); err != nil {
		return err
	}
	return c.useAES(inKey, inIV, outKey, outIV)
}

// password recomputes the secret of the encryption key that a user name describes.
func password(user string, keys func(pool string) token.Keys) (string, error) {
	parts := strings.Split(user, " ")
	if len(parts) != 3 {
		return "", errors.New("the user name is not a key id, a block pool and a nonce")
	}
	id, idErr := strconv.ParseInt(parts[0], 10, 64)
	nonce, nonceErr := base64.StdEncoding.DecodeString(parts[2])
	if err := errors.Join(idErr, nonceErr); err != nil {
		return "", err
	}
	key, err := keys(parts[1]).Find(uint32(id))
	if err != nil {
		return "", err
	}
	return base64.StdEncoding.EncodeToString(key.EncryptionSecret(nonce)), nil
}

func (c *Conn) use(r io.Reader, w io.Writer) {
	c.r, c.w, c.encrypted = bufio.NewReaderSize(r, bufferSize), bufio.NewWriterSize(w, bufferSize), true
}

func (c *Conn) useAES(readKey, readIV, writeKey, writeIV []byte) error {
	in, inErr := aes.NewCipher(readKey)
	out, outErr := aes.NewCipher(writeKey)
	if inErr != nil || outErr != nil || len(readIV) != aes.BlockSize || len(writeIV) != aes.BlockSize {
		return errors.New("the DataNode sent unusable AES keys")
	}
	stream := cipher.NewCTR(out, writeIV)
	c.use(cipher.StreamReader{S: cipher.NewCTR(in, readIV), R: c.r}, &sealer{w: &socket{Conn: c}, seal: func(dst, piece []byte) []byte {
		dst = slices.Grow(dst, len(piece))[:len(piece)]
		stream.XORKeyStream(dst, piece)
		return dst
	}})
	return nil
}

// useLayer is for a peer that has no AES: pieces under SASL's own privacy,
// each after its length.
func (c *Conn) useLayer(layer *sasl.Layer) {
	plain := c.r
	var piece []byte
	c.use(&sasl.Reader{Layer: layer, Next: func() ([]byte, error) {
		var size uint32
		if err := binary.Read(plain, binary.BigEndian, &size); err != nil {
			return nil, err
		}
		if size > maxPacket+maxMessage {
			return nil, fmt.Errorf("an encrypted piece of %d bytes is over the limit", size)
		}
		piece = slices.Grow(piece[:0], int(size))[:size]
		_, err := io.ReadFull(plain, piece)
		return piece, err
	}}, &sealer{w: &socket{Conn: c}, seal: func(dst, piece []byte) []byte {
		dst = layer.Wrap(append(dst, 0, 0, 0, 0), piece)
		binary.BigEndian.PutUint32(dst, uint32(len(dst)-4))
		return dst
	}})
}

// A sealer encrypts piece by piece into a buffer of its own, since a packet may
// have to be sent again.
type sealer struct {
	w      io.Writer
	seal   func(empty, piece []byte) []byte
	buffer []byte
}

func (s *sealer) Write(p []byte) (n int, err error) {
	for piece := range slices.Chunk(p, sasl.MaxPiece) {
		s.buffer = s.seal(s.buffer[:0], piece)
		if _, err := s.w.Write(s.buffer); err != nil {
			return n, err
		}
		n += len(piece)
	}
	return n, nil
}
