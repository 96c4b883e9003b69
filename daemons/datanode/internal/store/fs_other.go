//go:build !linux

package store

func (osFile) WriteBack() {}
