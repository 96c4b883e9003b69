// Package commonpb holds the messages that all of Hadoop's protocols share: RPC
// headers, the SASL exchange and tokens. The schema is proto2, and a message
// with a required field unset fails to marshal.
//
// The protobuf package is Hadoop's with "howdah." before it. A program panics at
// start if it links two messages of one name, and other HDFS clients use Hadoop's.
package commonpb
