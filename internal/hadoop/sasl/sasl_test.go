package sasl

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func always(password string) func(string) (string, error) {
	return func(string) (string, error) { return password, nil }
}

// The exchange in section 4 of RFC 2831.
func TestRFCExample(t *testing.T) {
	s := NewServer("elwood.innosoft.com", "imap/elwood.innosoft.com", Auth)
	s.nonce = "OA6MG9tEQGm2hh"
	got, layer, err := s.Verify([]byte(`charset=utf-8,username="chris",realm="elwood.innosoft.com",nonce="OA6MG9tEQGm2hh",nc=00000001,`+
		`cnonce="OA6MHXh6VqTrRk",digest-uri="imap/elwood.innosoft.com",response=d388dad90d4bbd760a152321f2143af7,qop=auth`), always("secret"))
	if string(got) != "rspauth=ea40f60335c427b5527b84dbabcdfffd" || layer != nil || err != nil {
		t.Errorf("got %s, %v, %v", got, layer, err)
	}
}

func layers(t rapid.TB, user string, qop QOP) (client, server *Layer) {
	s := NewServer("realm", "/uri", Auth, Integrity, Privacy)
	c, response, err := Respond(s.Challenge(), "/uri", user, "password", qop)
	if err != nil {
		t.Fatal(err)
	}
	proof, server, err := s.Verify(response, func(name string) (string, error) {
		if name != user {
			t.Errorf("the user %q arrived as %q", user, name)
		}
		return "password", nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if client, err = c.Finish(proof); err != nil {
		t.Fatal(err)
	}
	return client, server
}

func TestLayersCarryMessagesAndNoticeChanges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		from, to := layers(t, rapid.String().Draw(t, "user"), rapid.SampledFrom([]QOP{Integrity, Privacy}).Draw(t, "qop"))
		for _, message := range rapid.SliceOf(rapid.SliceOf(rapid.Byte())).Draw(t, "messages") {
			if got, err := to.Unwrap(from.Wrap(nil, message)); err != nil || !bytes.Equal(got, message) {
				t.Fatalf("sent %x, got %x, %v", message, got, err)
			}
			from, to = to, from
		}
		const text = "a secret of some length"
		piece := from.Wrap(nil, []byte(text))
		if bytes.Contains(piece, []byte(text)) == from.Private() {
			t.Fatalf("private is %t, but the piece is %q", from.Private(), piece)
		}
		if rapid.Bool().Draw(t, "replay") {
			_, _ = to.Unwrap(slices.Clone(piece))
		} else {
			piece[rapid.IntRange(0, len(piece)-1).Draw(t, "at")] ^= 1
		}
		if _, err := to.Unwrap(piece); err == nil {
			t.Fatal("a bad piece was accepted")
		}
	})
}

func TestRefusals(t *testing.T) {
	s := NewServer("realm", "/uri", Privacy)
	c, response, _ := Respond(s.Challenge(), "/uri", "ann", "wrong", Privacy)
	if _, _, err := s.Verify(response, always("password")); !errors.Is(err, ErrWrongPassword) {
		t.Errorf("wrong password: %v", err)
	}
	if _, err := c.Finish([]byte("rspauth=00")); !errors.Is(err, ErrWrongPassword) {
		t.Errorf("a server without the password: %v", err)
	}
	if _, _, err := NewServer("realm", "/uri", Privacy).Verify(response, always("wrong")); err == nil {
		t.Error("a response was replayed")
	}
	weakened := bytes.Replace(s.Challenge(), []byte(Privacy), []byte(Auth), 1)
	if _, _, err := Respond(weakened, "/uri", "ann", "password", Privacy); err == nil {
		t.Error("the client gave up privacy")
	}
	_, response, _ = Respond(weakened, "/uri", "ann", "password", Auth)
	if _, _, err := s.Verify(response, always("password")); err == nil {
		t.Error("the server gave up privacy")
	}
}

func FuzzVerify(f *testing.F) {
	f.Add([]byte(`username="a\"b",nonce="n",nc=00000001,cnonce="c",digest-uri="/uri",response=,qop=auth`))
	f.Add([]byte(`a="\`))
	f.Fuzz(func(t *testing.T, response []byte) {
		s := NewServer("realm", "/uri", Auth)
		s.nonce = "n"
		if _, _, err := s.Verify(response, always("password")); err == nil {
			t.Error("accepted without the password")
		}
	})
}
