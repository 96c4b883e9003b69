package token

import (
	"errors"
	"fmt"
	"time"

	"github.com/howdah-project/howdah/internal/hadoop/commonpb"
)

// The kinds of token, by which clients select one for a server.
const (
	KindHDFS      = "HDFS_DELEGATION_TOKEN"
	KindBlock     = "HDFS_BLOCK_TOKEN"
	KindRM        = "RM_DELEGATION_TOKEN"
	KindAMRM      = "YARN_AM_RM_TOKEN"
	KindNM        = "NMToken"
	KindContainer = "ContainerToken"
)

// A Token lets its holder act as the identifier says.
type Token struct {
	Identifier []byte
	Password   []byte
	Kind       string
	// Service names the server for the client's sake. It is not signed.
	Service string
}

// FromProto converts a token from its protobuf form, which may be nil.
func FromProto(p *commonpb.TokenProto) Token {
	return Token{Identifier: p.GetIdentifier(), Password: p.GetPassword(), Kind: p.GetKind(), Service: p.GetService()}
}

// Proto returns the protobuf form, with every required field set.
func (t Token) Proto() *commonpb.TokenProto {
	return &commonpb.TokenProto{Identifier: present(t.Identifier), Password: present(t.Password), Kind: &t.Kind, Service: &t.Service}
}

// present turns nil, which protobuf takes for an absent field, into no bytes.
func present(b []byte) []byte {
	if b == nil {
		return []byte{}
	}
	return b
}

// String describes the token without its password, so that it is safe to log.
func (t Token) String() string { return fmt.Sprintf("%s for %q", t.Kind, t.Service) }

// Marshal returns the Writable form: the four fields, each as a Text.
func (t Token) Marshal() []byte {
	return appendText(appendText(appendText(appendText(nil, t.Identifier), t.Password), t.Kind), t.Service)
}

// Parse reads the Writable form. The result refers to b.
func Parse(b []byte) (Token, error) {
	d := decoder{rest: b}
	t := d.token()
	if d.err != nil {
		return Token{}, fmt.Errorf("read token: %w", d.err)
	}
	return t, nil
}

func (d *decoder) token() Token {
	return Token{Identifier: d.bytes(), Password: d.bytes(), Kind: d.text(), Service: d.text()}
}

// Delegation is the identifier of an HDFS delegation token, as Hadoop's
// AbstractDelegationTokenIdentifier defines it. Times have millisecond precision.
type Delegation struct {
	Owner    string
	Renewer  string
	RealUser string
	Issued   time.Time
	// MaxDate is the time beyond which the token cannot be renewed.
	MaxDate  time.Time
	Sequence uint32
	KeyID    uint32
}

// Marshal returns the identifier's bytes.
func (id Delegation) Marshal() []byte {
	b := appendText(appendText(appendText([]byte{0}, id.Owner), id.Renewer), id.RealUser)
	b = appendVint(appendVint(b, id.Issued.UnixMilli()), id.MaxDate.UnixMilli())
	// Java reads these two as signed integers.
	return appendVint(appendVint(b, int64(int32(id.Sequence))), int64(int32(id.KeyID)))
}

// ParseDelegation reads an identifier. It does not show that the token is genuine.
func ParseDelegation(b []byte) (Delegation, error) {
	if len(b) == 0 || b[0] != 0 {
		return Delegation{}, errors.New("not a delegation token")
	}
	d := decoder{rest: b[1:]}
	id := Delegation{
		Owner: d.text(), Renewer: d.text(), RealUser: d.text(),
		Issued: time.UnixMilli(d.vint()), MaxDate: time.UnixMilli(d.vint()),
		Sequence: uint32(d.vint()), KeyID: uint32(d.vint()),
	}
	if d.err != nil || len(d.rest) > 0 {
		return Delegation{}, fmt.Errorf("read delegation token: %w", errTruncated)
	}
	return id, nil
}
