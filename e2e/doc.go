// Package e2e holds the tests that need root or other programs: Debian's
// OpenSSH server, sudo, systemd, and the stock Hadoop clients. They are behind
// the build tag e2e, and fail rather than skip when something is missing.
//
//	sudo HOWDAH_PEERS=/path/to/peers go test -tags e2e ./e2e
//
// HOWDAH_PEERS names the folder of the peers script, which installs and runs
// the stock clients. Accounts, sudo rules and units are made in a mount
// namespace with a private /etc, so the machine's own stay as they are.
package e2e
