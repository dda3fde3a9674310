// Values in each place that Go's calling convention has.
package main

import "runtime"

type base struct{ serial int32 }

type order struct {
	base
	name  string
	empty string
	data  []byte
	next  *order
}

type padded struct {
	small int8
	large int64
}

type wide struct{ a, b, c, d, e int }

var served = 41
var latest *order
var escaped *int

// The tests trace only the first thread.
func init() { runtime.LockOSThread() }

//go:noinline
func (o *order) place(_ int, note string, ratio float64, p padded, unused uint16) (count int, text string, err error) {
	served++
	o.serial = 8
	return len(note) + int(p.large), o.name, nil
}

//go:noinline
func spilled(first int8, row [2]int32, a, b, c, d, e, f, g int, text string, last int) (two [2]int16, more bool) {
	two[last&1] = int16(first)
	more = a+b+c+d+e+f+g+len(text) > last+int(row[1])
	return
}

// It is inlined at one call, and so described by an abstract entry.
func small(_ int, wanted int, _ bool, last int) int { return wanted*served + last }

var indirect = small

//go:noinline
func generic[T any](value T, count int) int { return count + served }

//go:noinline
func (*order) widely(w wide, escaping int) int {
	escaped = &escaping
	return w.e
}

//go:noinline
func deepen(depth int) int {
	var room [1024]int
	if depth > 0 {
		room[depth] = deepen(depth - 1)
	}
	return room[depth/2]
}

func main() {
	// The stack is not to move during a call.
	deepen(8)
	latest = &order{base: base{-7}, name: "first", data: []byte("bytes")}
	latest.next = latest
	latest.place(1, "note", 0.5, padded{-2, 30}, 9)
	spilled(-1, [2]int32{2, 3}, 4, 5, 6, 7, 8, 9, 10, "far", 11)
	indirect(1, 2, true, 3)
	generic("any", 6)
	latest.widely(wide{1, 2, 3, 4, 5}, 6)
	served = small(0, served, false, 0)
}
