package provision

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	xknownhosts "golang.org/x/crypto/ssh/knownhosts"
)

// trust decides about host keys. A changed key is always refused, whatever the
// SSH config says.
type trust struct {
	confirm func(question string) bool
	mu      sync.Mutex // one question, and one writer of known_hosts, at a time
}

func readKnownHosts(r route) (*knownhosts.HostKeyDB, error) {
	db, err := knownhosts.NewDB(slices.DeleteFunc(slices.Clone(r.knownHosts), func(path string) bool {
		_, err := os.Stat(path)
		return err != nil
	})...)
	if err != nil {
		return nil, fmt.Errorf("read the known hosts: %w", err)
	}
	return db, nil
}

// verifier also returns the key types to ask for: those on record.
func (t *trust) verifier(r route) (ssh.HostKeyCallback, []string, error) {
	db, err := readKnownHosts(r)
	if err != nil {
		return nil, nil, err
	}
	var accepted []byte // a long session asks again when it changes keys
	return func(address string, remote net.Addr, key ssh.PublicKey) error {
		if bytes.Equal(accepted, key.Marshal()) {
			return nil
		}
		err := db.HostKeyCallback()(address, remote, key)
		if knownhosts.IsHostUnknown(err) {
			err = t.learn(r, remote, key)
		}
		if mismatch, ok := errors.AsType[*xknownhosts.KeyError](err); ok && len(mismatch.Want) > 0 {
			return fmt.Errorf("the host key of %s has changed: it is now %s, not the one in %s, line %d. If the host was reinstalled, remove that line; otherwise someone may be in between",
				r.address, ssh.FingerprintSHA256(key), mismatch.Want[0].Filename, mismatch.Want[0].Line)
		}
		if err == nil {
			accepted = key.Marshal()
		}
		return err
	}, db.HostKeyAlgorithms(r.keyAddress), nil
}

func (t *trust) learn(r route, remote net.Addr, key ssh.PublicKey) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	db, err := readKnownHosts(r) // another host at this address may have come first
	if err != nil {
		return err
	}
	if err := db.HostKeyCallback()(r.keyAddress, remote, key); !knownhosts.IsHostUnknown(err) {
		return err
	}
	unknown := fmt.Sprintf("the host key of %s is not in %s: it is %s %s", r.address, r.knownHosts[0], key.Type(), ssh.FingerprintSHA256(key))
	if !r.acceptNew && (r.strict || t.confirm == nil || !t.confirm(unknown+"\nTrust it?")) {
		return errors.New(unknown + ". Check that, and connect once with ssh to record it")
	}
	if err := os.MkdirAll(filepath.Dir(r.knownHosts[0]), 0o700); err != nil {
		return err
	}
	line := knownhosts.Line([]string{r.keyAddress}, key) + "\n"
	if old, _ := os.ReadFile(r.knownHosts[0]); len(old) > 0 && !bytes.HasSuffix(old, []byte("\n")) {
		line = "\n" + line
	}
	f, err := os.OpenFile(r.knownHosts[0], os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(line)
	return errors.Join(err, f.Close())
}
