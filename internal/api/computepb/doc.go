// Package computepb holds the protocols and the stored records of the
// ResourceManager and the NodeManager.
package computepb
