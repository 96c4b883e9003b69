// Package yarn is a client for YARN's three protocols, and holds the ids and
// constants that their clients and servers share.
//
// A Client and a Nodes are safe for concurrent use. A Master serializes its own
// allocate calls, and hides a change of ResourceManager by registering again.
package yarn
