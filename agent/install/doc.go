// Package install is the host's side of `apply` and `destroy`: the `howdah
// host` commands, which run there over SSH. Each is safe to repeat, and to
// interrupt at any point.
package install
