// Package hdfspb holds the messages of HDFS's client protocols: ClientProtocol,
// ClientDatanodeProtocol and data transfer. The schema is proto2, and a message
// with a required field unset fails to marshal.
//
// The protobuf package is Hadoop's with "howdah." before it. A program panics at
// start if it links two messages of one name, and other HDFS clients use Hadoop's.
package hdfspb

// The names by which RPC clients ask for the protocols.
const (
	ClientProtocol         = "org.apache.hadoop.hdfs.protocol.ClientProtocol"
	ClientDatanodeProtocol = "org.apache.hadoop.hdfs.protocol.ClientDatanodeProtocol"
)
