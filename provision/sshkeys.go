package provision

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// keyring is the keys to log in with: those of the files first, then the rest
// of the SSH agent's.
type keyring struct {
	signers []ssh.Signer
	sources []string
	skipped []string
	agent   net.Conn
}

func loadKeys(r route) (*keyring, error) {
	k := &keyring{}
	var held []ssh.Signer
	// An agent that has gone is no reason to stop: a key file may do.
	if conn, err := net.Dial("unix", os.Getenv("SSH_AUTH_SOCK")); err == nil {
		k.agent = conn
		held, _ = agent.NewClient(conn).Signers()
	}
	for _, path := range r.identities {
		signer, err := loadKey(path, held)
		switch {
		case err == nil:
			k.signers, k.sources = append(k.signers, signer), append(k.sources, path)
		case r.namedIdentity:
			k.close()
			return nil, fmt.Errorf("identity_file: %w", err)
		case !errors.Is(err, fs.ErrNotExist):
			k.skipped = append(k.skipped, err.Error())
		}
	}
	if !r.identitiesOnly && len(held) > 0 {
		k.signers, k.sources = append(k.signers, held...), append(k.sources, "the SSH agent's keys")
	}
	return k, nil
}

// loadKey reads a key file. One with a passphrase is usable through the agent.
func loadKey(path string, held []ssh.Signer) (ssh.Signer, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	signer, err := ssh.ParsePrivateKey(data)
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
		if i := slices.IndexFunc(held, func(s ssh.Signer) bool {
			return locked.PublicKey != nil && bytes.Equal(s.PublicKey().Marshal(), locked.PublicKey.Marshal())
		}); i >= 0 {
			return held[i], nil
		}
		return nil, fmt.Errorf("%s has a passphrase: load it with ssh-add", path)
	} else if err != nil {
		return nil, fmt.Errorf("%s is not a private key: %w", path, err)
	}
	return signer, nil
}

// describe says what was offered to a server that refused it.
func (k *keyring) describe() string {
	tried := "no key was found; set ssh { identity_file = … } or start an SSH agent"
	if len(k.sources) > 0 {
		tried = "it does not accept the keys offered, from " + strings.Join(k.sources, ", ")
	}
	return strings.Join(append([]string{tried}, k.skipped...), "; ")
}

func (k *keyring) close() {
	if k.agent != nil {
		k.agent.Close()
	}
}
