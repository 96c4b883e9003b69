package staging

import (
	"errors"
	"fmt"
	"os"

	"github.com/howdah-project/howdah/hdfs"
	"github.com/howdah-project/howdah/internal/hadoop/conf"
	"github.com/howdah-project/howdah/internal/hadoop/token"
	"github.com/howdah-project/howdah/internal/hadoop/yarnpb"
	"github.com/howdah-project/howdah/mapreduce/internal/umbilical"
)

// Session is a user's access to a cluster.
type Session struct {
	Files       *hdfs.Client
	Cluster     conf.Client
	Credentials *token.Credentials
}

// Connect reads Hadoop's site files and a token file, which may be left empty.
// Without a confDir, both come from Hadoop's environment variables.
func Connect(confDir, tokenFile string) (s *Session, err error) {
	var config hdfs.Config
	if confDir == "" {
		confDir, tokenFile = os.Getenv("HADOOP_CONF_DIR"), os.Getenv("HADOOP_TOKEN_FILE_LOCATION")
		config, err = hdfs.FromEnvironment()
	} else {
		config, err = hdfs.LoadConfig(confDir, tokenFile)
	}
	if err != nil {
		return nil, err
	}
	s = &Session{Credentials: &token.Credentials{}}
	if s.Cluster, err = conf.Load(confDir); err != nil {
		return nil, err
	}
	if tokenFile != "" {
		if s.Credentials, err = token.ReadFile(tokenFile); err != nil {
			return nil, err
		}
	}
	s.Files, err = hdfs.New(config)
	return s, err
}

// Launch returns the context of a container that runs the job's executable in a
// role. Of the user's tokens it gets only the one for storage.
func (s *Session) Launch(plan *Plan, role string, secrets []token.Secret) *yarnpb.ContainerLaunchContextProto {
	credentials := token.Credentials{Secrets: secrets}
	if t, ok := s.Credentials.Find(token.KindHDFS, s.Cluster.HDFSService()); ok {
		credentials.Add(t)
	}
	exe := plan.Executable
	return &yarnpb.ContainerLaunchContextProto{
		Command: []string{"./job", umbilical.Argument, role},
		Tokens:  credentials.Marshal(),
		LocalResources: []*yarnpb.StringLocalResourceMapProto{{Key: new("job"), Value: &yarnpb.LocalResourceProto{
			Resource: &yarnpb.URLProto{Scheme: new("hdfs"), Host: new(conf.Nameservice), Port: new(int32(-1)), File: &exe.Path},
			Size:     &exe.Size, Timestamp: &exe.UnixMilli,
			Type: yarnpb.LocalResourceTypeProto_FILE.Enum(), Visibility: yarnpb.LocalResourceVisibilityProto_PRIVATE.Enum(),
		}}},
	}
}

// cause drops the operation and the path from a storage error, for a message that has its own.
func cause(err error) error {
	if e, ok := errors.AsType[*os.PathError](err); ok {
		return e.Err
	}
	return err
}

func inputError(name string, err error) error {
	if errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("the input %s does not exist%.0w", name, err)
	}
	return fmt.Errorf("read the input %s: %w", name, cause(err))
}
