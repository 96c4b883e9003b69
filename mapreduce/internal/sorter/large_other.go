//go:build !linux

package sorter

func large[T byte | uint64 | ref](n int) []T { return make([]T, n) }
