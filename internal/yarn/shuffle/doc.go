// Package shuffle is both ends of Hadoop's shuffle protocol, by which a reduce
// task fetches its part of a map's output from that map's NodeManager.
//
// A map leaves a data file and an index under its application's local folder.
// The server does not look inside the data. Each side proves to the other that
// it knows the job's key. A Client is safe for concurrent use, and so is a Server.
package shuffle
