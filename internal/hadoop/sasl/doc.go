// Package sasl implements DIGEST-MD5 (RFC 2831), with which Hadoop clients
// prove that they hold a token's password without sending it.
//
// The mechanism is old, and stock clients know no other for tokens. Passwords
// here are 256-bit HMACs, so guessing one from a recorded exchange is hopeless.
// Its privacy layer is RC4 with HMAC-MD5; Howdah's own processes use TLS instead.
//
// The package does no I/O. A [Server] or [Client] serves one exchange. The two
// directions of a [Layer] are independent, and each is for one goroutine at a time.
package sasl
