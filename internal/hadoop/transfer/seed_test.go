package transfer

import "flag"

// Every run tries the same cases, unless -rapid.seed asks for others.
func init() { _ = flag.Set("rapid.seed", "1") }
