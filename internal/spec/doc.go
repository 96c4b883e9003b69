// Package spec reads cluster.hcl: it evaluates variables, expands ranges, fills
// in defaults and checks the result. Every error is found in one pass and names
// its file and line. docs/spec.md is the reference for the format.
package spec
