package conf

import (
	"fmt"
	"path"
	"strings"
)

// URI is a path as Hadoop's tools take it, where nothing is percent-encoded.
type URI struct {
	// Scheme is empty for a bare path.
	Scheme, Authority string
	// Prefix is what came before the path, as it was typed.
	Prefix string
	// Path is clean.
	Path string
}

// ParseURI splits a bare path, or one such as hdfs://howdah/tmp or file:/tmp.
func ParseURI(s string) URI {
	scheme, rest, _ := strings.Cut(s, ":/")
	if scheme == s || strings.Contains(scheme, "/") {
		return URI{Path: path.Clean(s)}
	}
	u := URI{Scheme: scheme, Prefix: scheme + ":"}
	if strings.HasPrefix(rest, "/") {
		u.Authority, rest, _ = strings.Cut(rest[1:], "/")
		u.Prefix += "//" + u.Authority
	}
	u.Path = path.Clean("/" + rest)
	return u
}

// InCluster refuses a URI of another file system. A script that names another
// cluster must not act on this one.
func (u URI) InCluster() error {
	if host, _, _ := strings.Cut(u.Authority, ":"); u.Prefix == "" || u.Scheme == "hdfs" && (u.Authority == "" || host == Nameservice) {
		return nil
	}
	return fmt.Errorf("not in this cluster, which is hdfs://%s", Nameservice)
}
