// Package rpc speaks Hadoop RPC, version 9, as a server and as a client.
//
// Many calls share a connection, and are answered in any order. A caller proves
// that it holds a token by SASL DIGEST-MD5, once per connection. A connection is
// private if it runs inside TLS or has SASL's privacy layer.
//
// What a peer can cost a server is bounded: before it is authenticated, by
// small frames and a deadline; afterwards, by the size of a frame and by the
// calls and bytes in flight. At those limits the server stops reading.
//
// A client sends a call again, to the same or the next server, until it has an
// answer. The call keeps its client id and call id, by which a server can make
// it happen once.
//
// Locking: each connection has one reading goroutine. Writers queue frames
// under the frameWriter's mutex, and one of them at a time writes the queue with
// the mutex released, so that concurrent calls share system calls.
package rpc
