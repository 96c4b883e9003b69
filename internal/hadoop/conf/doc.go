// Package conf writes the XML files that point Hadoop clients at a cluster,
// and reads them back for Howdah's own clients, so that both kinds need the
// same one folder.
//
// The files hold nothing secret. Each is replaced atomically.
package conf
