//go:build !linux

package process

func growPipe(int, int) {}
