// Package token holds Hadoop's bearer tokens: their encodings, the file in
// which clients keep them, and the keys that sign them.
//
// A token is a public identifier and a password, which is an HMAC of the
// identifier. A server that has the key recomputes the password, so it need not
// store the token. Every signature covers the token's kind, so one key cannot
// turn a token of one kind into another.
//
// The package reads no clock and has no locks. Values are not changed after
// they are made, apart from [Credentials].
package token
