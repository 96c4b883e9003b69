// Package commonpb holds the messages that all of Hadoop's protocols share: RPC
// headers, the SASL exchange and tokens. The schema is proto2, and a message
// with a required field unset fails to marshal.
package commonpb
