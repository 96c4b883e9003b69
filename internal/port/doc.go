// Package port serves all of a role's protocols on one TCP port.
//
// A connection that does not begin with a TLS handshake belongs to a Hadoop
// protocol, and is handed on untouched. Inside TLS, ALPN chooses between
// Howdah's Connect services, Raft and Hadoop's protocols. Every Connect route
// names the roles that may call it; there is no route for anonymous callers.
package port
