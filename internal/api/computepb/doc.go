// Package computepb holds the protocols and the stored records of the
// ResourceManager and the NodeManager. It has generated code only.
package computepb
