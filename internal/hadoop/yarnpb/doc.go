// Package yarnpb holds the messages of YARN's protocols that Howdah uses, and
// Howdah's additions to them. It has generated code only.
package yarnpb
