// Says "ready" and reads its input in C, until that ends.
package main

// #include <unistd.h>
// // It takes the place next to the thread pointer from Go's own variable.
// __thread long reads[4];
// __attribute__((noinline)) int read_in_c(void) {
//   char byte;
//   reads[0]++;
//   return write(1, "ready\n", 6) > 0 && read(0, &byte, 1) > 0;
// }
import "C"
import "runtime"

// The tests watch the main thread.
func init() { runtime.LockOSThread() }

//go:noinline
func inner() bool { return C.read_in_c() != 0 }

//go:noinline
func outer() bool { return inner() }

func main() {
	for outer() {
	}
}
