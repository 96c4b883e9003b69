// Package transfer speaks Hadoop's data transfer protocol, by which blocks
// travel between clients and DataNodes.
//
// A connection carries one operation at a time, and may carry another after one
// that ended well. Data moves in packets, with a CRC for each chunk of it. A
// write goes down a pipeline of DataNodes, and each packet's acknowledgement
// comes back up with one status for each node, so the sender learns which
// failed. A node that owes an acknowledgement sends pulses meanwhile, so only
// the one next to a frozen node gives up, and names it. In set-up, time-outs
// that grow towards the sender do the same.
//
// One goroutine may read a [Conn] while another writes it. A [Dialer] is safe
// for concurrent use. A [Packet] has one owner, who releases it.
package transfer
