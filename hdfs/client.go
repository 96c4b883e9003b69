package hdfs

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/hadoop/token"
	"github.com/howdah-project/howdah/internal/hadoop/transfer"
	"github.com/howdah-project/howdah/internal/pki"
)

// readerName is the client name of reads, which hold no lease.
const readerName = "howdah"

// A Client is a connection to a cluster's storage.
type Client struct {
	config    Config
	user      string
	namenode  *rpc.Client
	datanodes *transfer.Dialer

	defaults atomic.Pointer[hdfspb.FsServerDefaultsProto]
	key      atomic.Pointer[hdfspb.DataEncryptionKeyProto]
	// suspects maps the id of a DataNode to the time when it last failed a read.
	suspects sync.Map
}

// New returns a client, which connects when it is first used.
func New(config Config) (*Client, error) {
	if len(config.NameNodes) == 0 {
		return nil, errors.New("the configuration names no NameNode")
	}
	c := &Client{config: config, user: config.User, datanodes: new(transfer.Dialer)}
	namenode := rpc.ClientConfig{Addresses: slices.Clone(config.NameNodes), Protocol: hdfspb.ClientProtocol, User: config.User, RequirePrivacy: config.Encrypt}
	if t := config.Token; t != nil {
		id, err := token.ParseDelegation(t.Identifier)
		if err != nil {
			return nil, err
		}
		c.user, namenode.Token = id.Owner, &token.Token{Identifier: t.Identifier, Password: t.Password}
	}
	if c.user == "" {
		return nil, errors.New("the configuration has neither a token nor a user name")
	}
	if config.Encrypt && len(config.CA) > 0 {
		var err error
		if namenode.TLS, err = hadoopTLS(config.CA, "namenode"); err != nil {
			return nil, err
		}
		if c.datanodes.TLS, err = hadoopTLS(config.CA, "datanode"); err != nil {
			return nil, err
		}
	} else {
		c.datanodes.Key = c.encryptionKey
	}
	c.namenode = rpc.NewClient(namenode)
	return c, nil
}

func hadoopTLS(ca []byte, role string) (*tls.Config, error) {
	config, err := pki.AnonymousTLS(ca, role)
	if err != nil {
		return nil, err
	}
	config.NextProtos = []string{pki.HadoopALPN}
	return config, nil
}

// Close ends the client's connections. Close its writers first.
func (c *Client) Close() error {
	c.namenode.Close()
	c.datanodes.Close()
	return nil
}

// User returns the user's name.
func (c *Client) User() string { return c.user }

// Home returns the directory under which relative paths lie.
func (c *Client) Home() string { return "/user/" + c.user }

// Abs returns the clean, absolute form of a path. An empty path stays empty,
// and is refused wherever it is used: an unset variable must not name the home.
func (c *Client) Abs(name string) string {
	if name == "" || path.IsAbs(name) {
		return path.Join(name)
	}
	return path.Join(c.Home(), name)
}

// call calls the NameNode.
func call[Response any, Ptr interface {
	*Response
	proto.Message
}](ctx context.Context, c *Client, method string, request proto.Message) (*Response, error) {
	response := new(Response)
	if err := c.namenode.Call(ctx, method, request, Ptr(response)); err != nil {
		return nil, err
	}
	return response, nil
}

// pathError returns nil if err is nil.
func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}

// Defaults are the settings that the cluster gives its clients.
type Defaults struct {
	Replication int
	BlockSize   int64
	// TrashInterval is how long deleted files are kept. Zero means no trash.
	TrashInterval time.Duration
}

// Defaults returns the cluster's settings, as they were when first asked for.
func (c *Client) Defaults(ctx context.Context) (Defaults, error) {
	d, err := c.serverDefaults(ctx)
	return Defaults{int(d.GetReplication()), int64(d.GetBlockSize()), time.Duration(d.GetTrashInterval()) * time.Minute}, err
}

func (c *Client) serverDefaults(ctx context.Context) (*hdfspb.FsServerDefaultsProto, error) {
	if d := c.defaults.Load(); d != nil {
		return d, nil
	}
	r, err := call[hdfspb.GetServerDefaultsResponseProto](ctx, c, "getServerDefaults", &hdfspb.GetServerDefaultsRequestProto{})
	if err != nil {
		return nil, err
	}
	c.defaults.Store(r.ServerDefaults)
	return r.ServerDefaults, nil
}

// encryptionKey returns the key for block streams without TLS, or nil if
// neither the client nor the cluster wants them encrypted.
func (c *Client) encryptionKey(ctx context.Context, fresh bool) (*hdfspb.DataEncryptionKeyProto, error) {
	if d, err := c.serverDefaults(ctx); err != nil || !d.GetEncryptDataTransfer() && !c.config.Encrypt {
		return nil, err
	}
	if key := c.key.Load(); !fresh && time.Now().UnixMilli() < int64(key.GetExpiryDate()) {
		return key, nil
	}
	r, err := call[hdfspb.GetDataEncryptionKeyResponseProto](ctx, c, "getDataEncryptionKey", &hdfspb.GetDataEncryptionKeyRequestProto{})
	if err != nil {
		return nil, fmt.Errorf("get an encryption key: %w", err)
	}
	if r.DataEncryptionKey == nil {
		return nil, errors.New("the client requires encryption, and the cluster has it turned off")
	}
	c.key.Store(r.DataEncryptionKey)
	return r.DataEncryptionKey, nil
}
