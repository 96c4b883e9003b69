package port

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"

	"github.com/howdah-project/howdah/internal/api"
)

// Reserve finds a port base on 127.0.0.1 whose ports are free. They lie below
// every system's ephemeral range, so no outgoing connection takes one while
// its daemon is down. Until the reservation is closed, no other call in any
// process returns the same base.
func Reserve() (base uint32, reservation net.Listener, err error) {
	const first, last = 20000, 32000
	for range 200 {
		base := first + api.Ports*rand.N((last-first)/api.Ports)
		reservation, err := listenLocal(base + api.Ports - 1) // no role uses the last port
		if err != nil {
			continue
		}
		if rolePortsFree(base) {
			return uint32(base), reservation, nil
		}
		reservation.Close()
	}
	return 0, nil, errors.New("found no free ports on 127.0.0.1 between 20000 and 32000")
}

func rolePortsFree(base int) bool {
	for offset := range api.BuiltinRoles() {
		listener, err := listenLocal(base + offset)
		if err != nil {
			return false
		}
		listener.Close()
	}
	return true
}

func listenLocal(port int) (net.Listener, error) {
	return net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
}
