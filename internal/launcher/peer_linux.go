package launcher

import "golang.org/x/sys/unix"

// peerUID returns the account at the other end of a Unix socket, or -1.
func peerUID(fd int) int {
	peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return -1
	}
	return int(peer.Uid)
}
