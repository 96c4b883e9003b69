package token

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"google.golang.org/protobuf/encoding/protodelim"
	"pgregory.net/rapid"

	"github.com/howdah-project/howdah/internal/hadoop/commonpb"
)

func TestVint(t *testing.T) {
	for v, want := range map[int64]string{0: "00", 127: "7f", 128: "8f80", 256: "8e0100", -1: "ff", -112: "90", -113: "8770", 1 << 40: "8a010000000000"} {
		if got := hex.EncodeToString(appendVint(nil, v)); got != want {
			t.Errorf("%d is %s, want %s", v, got, want)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		v := rapid.Int64().Draw(t, "v")
		d := decoder{rest: appendVint(nil, v)}
		if got := d.vint(); got != v || d.err != nil || len(d.rest) > 0 {
			t.Fatalf("got %d, %+v", got, d)
		}
	})
}

func TestCredentialsRoundTripAndNoticeTruncation(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.Make[Credentials]().Draw(t, "credentials")
		b := want.Marshal()
		got, err := ParseCredentials(b)
		if diff := cmp.Diff(&want, got, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Fatal(err, diff)
		}
		if _, err := ParseCredentials(b[:rapid.IntRange(0, len(b)-1).Draw(t, "length")]); err == nil {
			t.Fatal("a truncated file was read")
		}
	})
}

func TestProtobufTokenFile(t *testing.T) {
	want := NewKey(1).Issue(KindHDFS, []byte("id"))
	file := bytes.NewBufferString("HDTS\x01")
	if _, err := protodelim.MarshalTo(file, &commonpb.CredentialsProto{Tokens: []*commonpb.CredentialsKVProto{{Alias: new("a"), Token: want.Proto()}}}); err != nil {
		t.Fatal(err)
	}
	c, err := ParseCredentials(file.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := c.Find(KindHDFS, ""); !cmp.Equal(got, want) {
		t.Errorf("got %#v", got)
	}
}

func TestAddReplaces(t *testing.T) {
	c := Credentials{Tokens: []Entry{{"any alias", Token{Kind: KindHDFS, Service: "a", Password: []byte("old")}}}}
	c.Add(Token{Kind: KindHDFS, Service: "b"})
	c.Add(Token{Kind: KindHDFS, Service: "a", Password: []byte("new")})
	got, _ := c.Find(KindHDFS, "a")
	if len(c.Tokens) != 2 || string(got.Password) != "new" || strings.Contains(fmt.Sprint(got), "new") {
		t.Errorf("got %#v, which prints as %v", c, got)
	}
}

func TestDelegationRoundTrip(t *testing.T) {
	want := Delegation{Owner: "änn", Renewer: "yarn", Issued: time.UnixMilli(1 << 40), MaxDate: time.UnixMilli(1 << 41), Sequence: 1 << 31, KeyID: 300}
	if got, err := ParseDelegation(want.Marshal()); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := ParseDelegation(append(want.Marshal(), 0)); err == nil {
		t.Error("trailing bytes were accepted")
	}
}

func TestBlockTokens(t *testing.T) {
	now := time.UnixMilli(1 << 40)
	key := NewKey(7)
	keys := Keys{NewKey(6), key}
	want := Block{User: "ann", Pool: "pool", ID: 42, Access: Read | Copy, Expires: now}
	issued := key.IssueBlock(want)
	got, err := keys.VerifyBlock(issued)
	if err != nil || got != want || got.Allows("pool", 42, Read, now) != nil {
		t.Fatalf("got %+v, %v", got, err)
	}
	for name, err := range map[string]error{
		"another pool":  got.Allows("other", 42, Read, now),
		"another block": got.Allows("pool", 43, Read, now),
		"writing":       got.Allows("pool", 42, Read|Write, now),
		"a later time":  got.Allows("pool", 42, Read, now.Add(time.Millisecond)),
	} {
		if err == nil {
			t.Errorf("the token allows %s", name)
		}
	}
	if _, err := keys[:1].VerifyBlock(issued); !errors.Is(err, ErrUnknownKey) {
		t.Errorf("without the key: %v", err)
	}
	for name, forged := range map[string]Token{
		"empty":          {},
		"another secret": NewKey(7).IssueBlock(want),
		"another kind":   key.Issue(KindHDFS, issued.Identifier),
		"encryption key": {Identifier: issued.Identifier, Password: key.EncryptionSecret(issued.Identifier)},
	} {
		if _, err := keys.VerifyBlock(forged); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func FuzzParseCredentials(f *testing.F) {
	f.Add((&Credentials{Tokens: []Entry{{"a", Token{Kind: "k"}}}, Secrets: []Secret{{"s", []byte("v")}}}).Marshal())
	f.Add([]byte("HDTS\x00\x88\x7f\xff\xff\xff\xff\xff\xff\xff"))
	f.Add([]byte("HDTS\x01\xff\xff\xff\xff\x0f"))
	f.Fuzz(func(t *testing.T, b []byte) {
		c, err := ParseCredentials(b)
		if err != nil {
			return
		}
		if again, err := ParseCredentials(c.Marshal()); err != nil || !cmp.Equal(c, again, cmpopts.EquateEmpty()) {
			t.Errorf("%+v became %+v, %v", c, again, err)
		}
	})
}
