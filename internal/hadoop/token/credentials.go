package token

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"

	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/howdah-project/howdah/internal/hadoop/commonpb"
)

const credentialsMagic = "HDTS"

// Credentials is the content of a Hadoop token file, and of the tokens field
// of a container's launch context. The zero value is empty.
type Credentials struct {
	Tokens  []Entry
	Secrets []Secret
}

// An Entry is a token under an alias, which only has to be unique.
type Entry struct {
	Alias string
	Token
}

// A Secret is a named value that an application passes to its containers.
type Secret struct {
	Name  string
	Value []byte
}

// Add stores the token in place of any with the same kind and service.
func (c *Credentials) Add(t Token) {
	alias := t.Kind + " " + t.Service
	c.Tokens = slices.DeleteFunc(c.Tokens, func(e Entry) bool {
		return e.Alias == alias || e.Kind == t.Kind && e.Service == t.Service
	})
	c.Tokens = append(c.Tokens, Entry{alias, t})
}

// Find returns the first token of a kind for a service, or for any if service is empty.
func (c *Credentials) Find(kind, service string) (Token, bool) {
	for _, e := range c.Tokens {
		if e.Kind == kind && (service == "" || e.Service == service) {
			return e.Token, true
		}
	}
	return Token{}, false
}

// Marshal returns version 0 of the file format, which every Hadoop reads.
func (c *Credentials) Marshal() []byte {
	b := appendVint([]byte(credentialsMagic+"\x00"), int64(len(c.Tokens)))
	for _, e := range c.Tokens {
		b = append(appendText(b, e.Alias), e.Marshal()...)
	}
	b = appendVint(b, int64(len(c.Secrets)))
	for _, s := range c.Secrets {
		b = appendText(appendText(b, s.Name), s.Value)
	}
	return b
}

// ReadFile reads a token file.
func ReadFile(path string) (*Credentials, error) {
	b, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read tokens: %w", err)
	}
	c, err := ParseCredentials(b)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

// ParseCredentials reads either version of the format. The result may refer to b.
func ParseCredentials(b []byte) (*Credentials, error) {
	b, ok := bytes.CutPrefix(b, []byte(credentialsMagic))
	if !ok || len(b) == 0 {
		return nil, errors.New("not a Hadoop token file")
	}
	var c Credentials
	var err error
	switch b[0] {
	case 0:
		err = c.readWritable(b[1:])
	case 1:
		err = c.readProto(b[1:])
	default:
		err = fmt.Errorf("its version, %d, is unknown", b[0])
	}
	if err != nil {
		return nil, fmt.Errorf("read tokens: %w", err)
	}
	return &c, nil
}

func (c *Credentials) readWritable(b []byte) error {
	d := decoder{rest: b}
	for n := d.vint(); n > 0 && d.err == nil; n-- {
		c.Tokens = append(c.Tokens, Entry{d.text(), d.token()})
	}
	for n := d.vint(); n > 0 && d.err == nil; n-- {
		c.Secrets = append(c.Secrets, Secret{d.text(), d.bytes()})
	}
	return d.err
}

func (c *Credentials) readProto(b []byte) error {
	var p commonpb.CredentialsProto
	if (protodelim.UnmarshalOptions{MaxSize: int64(len(b))}).UnmarshalFrom(bytes.NewReader(b), &p) != nil {
		return errTruncated
	}
	for _, kv := range p.Tokens {
		c.Tokens = append(c.Tokens, Entry{kv.GetAlias(), FromProto(kv.Token)})
	}
	for _, kv := range p.Secrets {
		c.Secrets = append(c.Secrets, Secret{kv.GetAlias(), kv.Secret})
	}
	return nil
}
