package conf

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/howdah-project/howdah/internal/disk"
)

// Nameservice is the host in the cluster's URLs: hdfs://howdah/path.
const Nameservice = "howdah"

const (
	coreSite   = "core-site.xml"
	hdfsSite   = "hdfs-site.xml"
	yarnSite   = "yarn-site.xml"
	mapredSite = "mapred-site.xml"
)

// Client is what a client must know of a cluster.
type Client struct {
	// NameNodes and ResourceManagers are host:port addresses.
	NameNodes        []string
	ResourceManagers []string
	// Encrypt is whether the cluster requires private connections.
	Encrypt bool
	// CA is the cluster's certificate authority, in PEM.
	CA []byte
	// Replication and BlockSize are left to the client's defaults if zero.
	Replication uint32
	BlockSize   uint64
}

// HDFSService returns the service under which clients look for an HDFS token.
func (c Client) HDFSService() string { return "ha-hdfs:" + Nameservice }

// RMService returns the service under which clients look for a ResourceManager token.
func (c Client) RMService() string { return strings.ToLower(strings.Join(c.ResourceManagers, ",")) }

type property struct {
	Name  string `xml:"name"`
	Value string `xml:"value"`
}

type site struct {
	XMLName    xml.Name   `xml:"configuration"`
	Properties []property `xml:"property"`
}

// Write creates the folder and writes the four site files into it.
func (c Client) Write(dir string) error {
	if err := disk.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for name, properties := range map[string][]property{
		coreSite: c.core(), hdfsSite: c.hdfs(), yarnSite: c.yarn(),
		mapredSite: {{"mapreduce.framework.name", "yarn"}, {"mapreduce.jobhistory.address", ""}},
	} {
		body, err := xml.MarshalIndent(site{Properties: properties}, "", "  ")
		if err != nil {
			return fmt.Errorf("encode %s: %w", name, err)
		}
		if err := disk.WriteFile(filepath.Join(dir, name), fmt.Appendf(nil, "%s%s\n", xml.Header, body), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func (c Client) core() []property {
	// A client takes the first of these that the server offers.
	protection := "authentication,integrity,privacy"
	if c.Encrypt {
		protection = "privacy"
	}
	return []property{
		{"fs.defaultFS", "hdfs://" + Nameservice},
		{"hadoop.rpc.protection", protection},
		{"hadoop.security.token.service.use_ip", "false"},
		{"ipc.client.connect.timeout", "2000"},
		{"ipc.client.rpc-timeout.ms", "15000"},
		{"howdah.encrypt", strconv.FormatBool(c.Encrypt)},
		{"howdah.certificate-authority", string(c.CA)},
	}
}

func (c Client) hdfs() []property {
	ps := []property{
		{"dfs.nameservices", Nameservice},
		{"dfs.client.failover.proxy.provider." + Nameservice, "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"},
		// An election takes a second; Hadoop's own back-off would sleep through many.
		{"dfs.client.failover.sleep.base.millis", "50"},
		{"dfs.client.failover.sleep.max.millis", "500"},
		{"dfs.client.failover.max.attempts", "150"},
		{"dfs.encrypt.data.transfer.cipher.suites", "AES/CTR/NoPadding"},
		// Otherwise a write to three DataNodes out of three ends with the first failure.
		{"dfs.client.block.write.replace-datanode-on-failure.best-effort", "true"},
	}
	if c.Replication != 0 {
		ps = append(ps, property{"dfs.replication", fmt.Sprint(c.Replication)})
	}
	if c.BlockSize != 0 {
		ps = append(ps, property{"dfs.blocksize", fmt.Sprint(c.BlockSize)})
	}
	return append(ps, replicas("dfs.ha.namenodes."+Nameservice, "n", c.NameNodes, "dfs.namenode.rpc-address."+Nameservice)...)
}

func (c Client) yarn() []property {
	const rm = "yarn.resourcemanager."
	return append([]property{
		{rm + "ha.enabled", "true"},
		{"yarn.client.failover-sleep-base-ms", "50"},
		{"yarn.client.failover-sleep-max-ms", "500"},
		{"yarn.client.failover-max-attempts", "1200"},
	}, replicas(rm+"ha.rm-ids", "r", c.ResourceManagers, rm+"address", rm+"scheduler.address", rm+"webapp.address")...)
}

// replicas gives each address an id, lists the ids, and sets every key for each.
func replicas(list, idPrefix string, addresses []string, keys ...string) []property {
	var ids []string
	var ps []property
	for i, address := range addresses {
		id := idPrefix + strconv.Itoa(i+1)
		ids = append(ids, id)
		for _, key := range keys {
			ps = append(ps, property{key + "." + id, address})
		}
	}
	return append([]property{{list, strings.Join(ids, ",")}}, ps...)
}

// settings are the properties of all site files. Of two with one name, the later counts.
type settings []property

func (s settings) raw(name string) (value string) {
	for _, p := range s {
		if strings.TrimSpace(p.Name) == name {
			value = p.Value
		}
	}
	return value
}

func (s settings) get(name string) string { return strings.TrimSpace(s.raw(name)) }

func (s settings) addresses(list, key string) ([]string, error) {
	var addresses []string
	for _, id := range strings.Fields(strings.ReplaceAll(s.get(list), ",", " ")) {
		address := s.get(key + "." + id)
		if address == "" {
			return nil, fmt.Errorf("%s names %q, but %s.%s is not set", list, id, key, id)
		}
		addresses = append(addresses, address)
	}
	return addresses, nil
}

// number reads an integer with one of the binary suffixes that Hadoop allows, such as 128m.
func (s settings) number(name string, bits int) (uint64, error) {
	text := strings.ToLower(s.get(name))
	if text == "" {
		return 0, nil
	}
	shift := 10 * (1 + strings.IndexByte("kmg", text[len(text)-1]))
	if shift > 0 {
		text = text[:len(text)-1]
	}
	n, err := strconv.ParseUint(text, 10, bits-shift)
	if err != nil {
		return 0, fmt.Errorf("%s is %q, which is not a usable number", name, s.get(name))
	}
	return n << shift, nil
}

// Load reads a folder of site files, of which core-site.xml must exist.
func Load(dir string) (Client, error) {
	var s settings
	for _, name := range []string{coreSite, hdfsSite, yarnSite} {
		path := filepath.Join(dir, name)
		b, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) && name != coreSite {
			continue
		}
		if err != nil {
			return Client{}, fmt.Errorf("read the Hadoop configuration: %w", err)
		}
		var file site
		if err := xml.Unmarshal(b, &file); err != nil {
			return Client{}, fmt.Errorf("read %s: %w", path, err)
		}
		s = append(s, file.Properties...)
	}
	c, err := s.client()
	if err != nil {
		return Client{}, fmt.Errorf("the Hadoop configuration in %s: %w", dir, err)
	}
	return c, nil
}

func (s settings) client() (c Client, err error) {
	root, err := url.Parse(s.get("fs.defaultFS"))
	if err != nil || root.Scheme != "hdfs" {
		return c, fmt.Errorf("fs.defaultFS is %q, not an hdfs:// URL", s.get("fs.defaultFS"))
	}
	if root.Port() != "" {
		c.NameNodes = []string{root.Host}
	} else if c.NameNodes, err = s.addresses("dfs.ha.namenodes."+root.Host, "dfs.namenode.rpc-address."+root.Host); err != nil {
		return c, err
	}
	if c.ResourceManagers, err = s.addresses("yarn.resourcemanager.ha.rm-ids", "yarn.resourcemanager.address"); err != nil {
		return c, err
	}
	if text := s.get("howdah.encrypt"); text != "" {
		if c.Encrypt, err = strconv.ParseBool(text); err != nil {
			return c, fmt.Errorf("howdah.encrypt is %q, not true or false", text)
		}
	}
	if ca := s.raw("howdah.certificate-authority"); ca != "" {
		c.CA = []byte(ca)
	}
	replication, err := s.number("dfs.replication", 31)
	if err != nil {
		return c, err
	}
	c.Replication = uint32(replication)
	c.BlockSize, err = s.number("dfs.blocksize", 63)
	return c, err
}
