// Package storagepb is the protocol between DataNodes and NameNodes. The rules
// that each side keeps are in storage.proto, beside the messages.
//
// The package has no state and takes no locks.
package storagepb
