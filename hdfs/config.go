package hdfs

import (
	"errors"
	"fmt"
	"os"
	"os/user"

	"github.com/howdah-project/howdah/internal/hadoop/conf"
	"github.com/howdah-project/howdah/internal/hadoop/token"
)

// Config says where a cluster is, and who uses it.
type Config struct {
	// NameNodes are host:port addresses.
	NameNodes []string
	// Token proves who the user is.
	Token *Token
	// User is who a client without a token claims to be. Only a cluster with
	// simple authentication believes it.
	User string
	// Encrypt refuses to send or receive anything in the clear. With CA, the
	// cluster's certificate authority in PEM, connections use TLS; without it,
	// Hadoop's own weaker encryption.
	Encrypt bool
	CA      []byte
	// LocalAddress is this host's address or name in the cluster's spec. Reads
	// prefer the replica that is there.
	LocalAddress string
}

// A Token is an HDFS delegation token.
type Token struct {
	Identifier []byte
	Password   []byte
}

// String hides the password from logs.
func (Token) String() string { return token.KindHDFS }

// LoadConfig reads a folder of Hadoop's site files and, unless its name is
// empty, a Hadoop token file.
func LoadConfig(confDir, tokenFile string) (Config, error) {
	site, err := conf.Load(confDir)
	if err != nil {
		return Config{}, err
	}
	config := Config{NameNodes: site.NameNodes, Encrypt: site.Encrypt, CA: site.CA}
	if tokenFile == "" {
		return config, nil
	}
	credentials, err := token.ReadFile(tokenFile)
	if err != nil {
		return Config{}, err
	}
	t, ok := credentials.Find(token.KindHDFS, site.HDFSService())
	if !ok {
		return Config{}, fmt.Errorf("%s holds no %s for %s", tokenFile, token.KindHDFS, site.HDFSService())
	}
	config.Token = &Token{t.Identifier, t.Password}
	return config, nil
}

// FromEnvironment reads the variables that Hadoop's own clients use:
// HADOOP_CONF_DIR, HADOOP_TOKEN_FILE_LOCATION and, without a token,
// HADOOP_USER_NAME. Inside a container, NM_HOST gives the local address.
func FromEnvironment() (Config, error) {
	dir := os.Getenv("HADOOP_CONF_DIR")
	if dir == "" {
		return Config{}, errors.New(`HADOOP_CONF_DIR is not set: run eval "$(howdah env)" first`)
	}
	config, err := LoadConfig(dir, os.Getenv("HADOOP_TOKEN_FILE_LOCATION"))
	if err != nil {
		return Config{}, err
	}
	config.LocalAddress, config.User = os.Getenv("NM_HOST"), os.Getenv("HADOOP_USER_NAME")
	if config.Token == nil && config.User == "" {
		me, err := user.Current()
		if err != nil {
			return Config{}, fmt.Errorf("find the user's name: %w", err)
		}
		config.User = me.Username
	}
	return config, nil
}
