package nodemanager

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/howdah-project/howdah/hdfs"
	"github.com/howdah-project/howdah/internal/hadoop/conf"
	"github.com/howdah-project/howdah/internal/hadoop/token"
	"github.com/howdah-project/howdah/internal/hadoop/yarnpb"
)

// storage reads a container's resources with its user's own rights.
type storage struct {
	cluster conf.Client
	address string // of this host
	order   *order

	connect sync.Once
	client  *hdfs.Client
	err     error
}

func (s *storage) dial() (*hdfs.Client, error) {
	config := hdfs.Config{
		NameNodes: s.cluster.NameNodes, Encrypt: s.cluster.Encrypt, CA: s.cluster.CA, User: s.order.user, LocalAddress: s.address,
	}
	if tokens := s.order.context.GetTokens(); len(tokens) > 0 {
		credentials, err := token.ParseCredentials(tokens)
		if err != nil {
			return nil, fmt.Errorf("read the container's tokens: %w", err)
		}
		if t, ok := credentials.Find(token.KindHDFS, s.cluster.HDFSService()); ok {
			config.Token = &hdfs.Token{Identifier: t.Identifier, Password: t.Password}
		}
	}
	return hdfs.New(config)
}

// open opens a resource if it is the file that the application saw.
func (s *storage) open(ctx context.Context, r *yarnpb.LocalResourceProto) (io.ReadCloser, error) {
	url := r.GetResource()
	if scheme := url.GetScheme(); scheme != "hdfs" && scheme != "" {
		return nil, fmt.Errorf("it is on %s:, and resources must be in the cluster's storage", scheme)
	}
	if s.connect.Do(func() { s.client, s.err = s.dial() }); s.err != nil {
		return nil, s.err
	}
	f, err := s.client.Open(ctx, url.GetFile())
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err == nil && (info.ModTime().UnixMilli() != r.GetTimestamp() || f.Size() != r.GetSize()) {
		err = errors.New("it has changed since the application was submitted")
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (s *storage) close() {
	if s.client != nil {
		s.client.Close()
	}
}
