package provision

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/spec"
)

const (
	dialTimeout      = 10 * time.Second
	handshakeTimeout = 20 * time.Second
	// handshakes bounds the logins under way to one address. OpenSSH starts to
	// drop connections at ten.
	handshakes = 8
)

// SSH returns a connector for the hosts of a spec. Confirm asks the operator
// about a host key that is not known; if it is nil, such a key is refused.
func SSH(routes map[string]spec.SSH, confirm func(question string) bool) Connector {
	d := &dialer{trust: &trust{confirm: confirm}, slots: map[string]chan struct{}{}}
	return func(ctx context.Context, host *api.Host) (Shell, error) {
		r, err := resolve(routes[host.Name], host.Address)
		if err != nil {
			return nil, err
		}
		client, err := d.dial(ctx, r)
		if err != nil {
			return nil, err
		}
		return &sshShell{client, host.Sudo}, nil
	}
}

type dialer struct {
	trust *trust
	mu    sync.Mutex
	slots map[string]chan struct{} // by address
}

func (d *dialer) slot(address string) (release func()) {
	d.mu.Lock()
	if d.slots[address] == nil {
		d.slots[address] = make(chan struct{}, handshakes)
	}
	slots := d.slots[address]
	d.mu.Unlock()
	slots <- struct{}{}
	return func() { <-slots }
}

func (d *dialer) dial(ctx context.Context, r route) (*ssh.Client, error) {
	defer d.slot(r.address)()
	keys, err := loadKeys(r)
	if err != nil {
		return nil, err
	}
	defer keys.close()
	verify, algorithms, err := d.trust.verifier(r)
	if err != nil {
		return nil, err
	}
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", r.address)
	if err != nil {
		if op, ok := errors.AsType[*net.OpError](err); ok {
			err = op.Err
		}
		return nil, fmt.Errorf("cannot reach SSH at %s: %w", r.address, err)
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	deadline := time.AfterFunc(handshakeTimeout, func() { conn.Close() })
	var distrust error
	c, channels, requests, err := ssh.NewClientConn(conn, r.keyAddress, &ssh.ClientConfig{
		User:              r.user,
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(keys.signers...)},
		HostKeyAlgorithms: algorithms,
		HostKeyCallback: func(address string, remote net.Addr, key ssh.PublicKey) error {
			if deadline.Stop() { // the operator may be asked
				defer deadline.Reset(handshakeTimeout)
			}
			distrust = verify(address, remote, key)
			return distrust
		},
	})
	switch inTime := deadline.Stop(); {
	case err == nil:
		return ssh.NewClient(c, channels, requests), nil
	case distrust != nil:
		return nil, distrust
	case !inTime:
		return nil, fmt.Errorf("%s accepts connections, but did not finish an SSH handshake in %s", r.address, handshakeTimeout)
	case strings.Contains(err.Error(), "unable to authenticate"): // the library has no type for it
		return nil, fmt.Errorf("the SSH server refused the login as %s: %s", r.user, keys.describe())
	}
	return nil, fmt.Errorf("SSH to %s: %w", r.address, err)
}

type sshShell struct {
	*ssh.Client
	sudo bool
}

func (s *sshShell) Run(ctx context.Context, command []string, stdin io.Reader, stdout, stderr io.Writer) error {
	defer context.AfterFunc(ctx, func() { s.Close() })()
	session, err := s.NewSession()
	if err != nil {
		return fmt.Errorf("open an SSH session: %w", err)
	}
	defer session.Close()
	if s.sudo {
		command = append([]string{"sudo", "-n", "-H", "--"}, command...)
	}
	session.Stdin, session.Stdout, session.Stderr = stdin, stdout, stderr
	err = session.Run(commandLine(command))
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return &ExitError{exit.ExitStatus()}
	}
	if err != nil {
		return fmt.Errorf("the SSH connection broke: %w", err)
	}
	return nil
}

// receive gives the binary its name only when it is whole and on disk.
const receive = `set -e; mkdir -p "$1"; cd "$1"; rm -f "$2".*; part=$2.$$; trap 'rm -f "$part"' EXIT; cat >"$part"; ` +
	`sum=$(sha256sum <"$part"); [ "${sum%% *}" = "$2" ] || { echo "the binary arrived damaged: its SHA-256 is ${sum%% *}" >&2; exit 1; }; ` +
	`chmod 755 "$part"; sync "$part"; mv "$part" "$2"`

func (s *sshShell) Upload(ctx context.Context, binary Binary, to string, sent func(int64)) error {
	f, err := os.Open(binary.Path)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = runScript(ctx, s, &countingReader{Reader: f, report: sent}, receive, path.Dir(to), binary.SHA256)
	return err
}

type countingReader struct {
	io.Reader
	total  int64
	report func(int64)
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.total += int64(n)
	r.report(r.total)
	return n, err
}
