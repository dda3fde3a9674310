// Says "ready" and reads its input in main.inner, until that ends.
package main

import (
	"runtime"
	"syscall"
)

// The tests watch the main thread.
func init() { runtime.LockOSThread() }

//go:noinline
func inner() bool {
	syscall.Write(1, []byte("ready\n"))
	count, _ := syscall.Read(0, make([]byte, 1))
	return count > 0
}

//go:noinline
func outer() bool { return inner() }

func main() {
	for outer() {
	}
}
