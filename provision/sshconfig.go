package provision

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"

	"github.com/kevinburke/ssh_config"

	"github.com/howdah-project/howdah/internal/spec"
)

// route is how to log in to one host: the spec's settings, then the SSH
// config's, then OpenSSH's defaults.
type route struct {
	address    string
	keyAddress string // under which known_hosts lists it
	user       string
	// identities must all load if the spec named them. Defaults may be missing.
	identities     []string
	namedIdentity  bool
	identitiesOnly bool
	knownHosts     []string // new keys go to the first
	acceptNew      bool
	strict         bool
}

// sshConfig is the files' settings for one host. The first value wins.
type sshConfig struct {
	files []*ssh_config.Config
	alias string
}

func readConfig(file, alias string) (sshConfig, error) {
	config, paths := sshConfig{alias: alias}, []string{file}
	if file == "" {
		paths = []string{os.Getenv("HOME") + "/.ssh/config", "/etc/ssh/ssh_config"}
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if file == "" && errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var parsed *ssh_config.Config
		if err == nil {
			parsed, err = ssh_config.DecodeBytes(data)
		}
		if err != nil {
			return config, fmt.Errorf("read the SSH config %s: %w (ssh { config_file = … } names another)", path, err)
		}
		config.files = append(config.files, parsed)
	}
	return config, nil
}

func (c sshConfig) all(key string) []string {
	var values []string
	for _, file := range c.files {
		found, _ := file.GetAll(c.alias, key) // it fails only on what decoding has refused
		values = append(values, found...)
	}
	return values
}

func (c sshConfig) get(key, otherwise string) string { return cmp.Or(append(c.all(key), otherwise)...) }

func resolve(given spec.SSH, address string) (route, error) {
	alias := cmp.Or(given.Host, address)
	config, err := readConfig(given.ConfigFile, alias)
	if err != nil {
		return route{}, err
	}
	for _, key := range []string{"ProxyJump", "ProxyCommand"} {
		if config.get(key, "none") != "none" {
			return route{}, fmt.Errorf("the SSH config sets %s for %s, and Howdah connects to hosts only directly", key, alias)
		}
	}
	me, err := user.Current()
	if err != nil {
		return route{}, err
	}
	host, port := strings.ReplaceAll(config.get("HostName", alias), "%h", alias), config.get("Port", "22")
	if given.Port != 0 {
		port = strconv.Itoa(int(given.Port))
	}
	checking := strings.ToLower(config.get("StrictHostKeyChecking", "ask"))
	r := route{
		address: net.JoinHostPort(host, port), keyAddress: net.JoinHostPort(host, port),
		user:           cmp.Or(given.User, config.get("User", me.Username)),
		identities:     config.all("IdentityFile"),
		identitiesOnly: strings.EqualFold(config.get("IdentitiesOnly", "no"), "yes"),
		knownHosts: slices.Concat(
			strings.Fields(config.get("UserKnownHostsFile", "~/.ssh/known_hosts ~/.ssh/known_hosts2")),
			strings.Fields(config.get("GlobalKnownHostsFile", "/etc/ssh/ssh_known_hosts"))),
		acceptNew: slices.Contains([]string{"accept-new", "no", "off"}, checking),
		strict:    checking == "yes",
	}
	if name := config.get("HostKeyAlias", ""); name != "" {
		r.keyAddress = net.JoinHostPort(name, "22")
	}
	if len(r.identities) == 0 {
		r.identities = []string{"~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"}
	}
	home := cmp.Or(os.Getenv("HOME"), me.HomeDir)
	tokens := strings.NewReplacer("%%", "%", "%d", home, "%h", host, "%p", port, "%r", r.user, "%u", me.Username)
	for _, paths := range [][]string{r.identities, r.knownHosts} {
		for i, path := range paths {
			if rest, ok := strings.CutPrefix(path, "~/"); ok {
				path = "%d/" + rest
			}
			paths[i] = tokens.Replace(path)
		}
	}
	if given.IdentityFile != "" {
		r.identities, r.namedIdentity = []string{given.IdentityFile}, true
	}
	return r, nil
}
