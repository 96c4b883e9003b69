// Package api holds the messages and Connect services that Howdah's processes
// share: the resolved spec, orders and heartbeats, reports, and the manager's
// API. Protocols that concern one service alone live in its sub-packages.
//
// The .proto files are the reference. `buf generate` at the repository's root
// rewrites the Go files beside them.
package api
