// usage: gopher orders | gopher deep CALLS
//
// It speaks as probed.hpp says.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
)

type User struct {
	Name string
	Age  int8
}

type Order struct {
	ID   int
	User *User
}

//go:noinline
func place(order *Order, count int32, note string) int {
	order.ID += len(note)
	return order.ID * int(count)
}

// Its frames are large, so a new goroutine's stack moves several times under the calls that are open.
//
//go:noinline
func descend(depth int, above *int) int {
	var room [64]int
	room[depth%64] = *above + 1
	if depth == 1 {
		runtime.Gosched()
		return room[1]
	}
	return descend(depth-1, &room[depth%64]) + room[depth%64] - *above
}

func orders() {
	for i, name := range []string{"ada", "ben", "cleo"} {
		// Go's strings do not end at a zero.
		order, note := &Order{i, &User{name, int8(-i)}}, "abcdef"[:i+1]
		result := place(order, int32(i-2), note)
		fmt.Printf("1 main.place order->ID=%d order->ID@exit=%d order->User->Name=%q order->User->Age=%d count=%d note=%q retval=%d\n",
			i, order.ID, name, -i, i-2, note, result)
	}
}

func deep(calls int) {
	const depth, crowd = 50, 40
	made := 0
	for wave := 0; made < calls; wave++ {
		var group sync.WaitGroup
		for i := 0; i < crowd; i++ {
			group.Add(1)
			made += depth
			go func(start int) {
				defer group.Done()
				if descend(depth, &start) != start+2*depth-1 {
					panic("a call gave a wrong result")
				}
			}(i)
		}
		if wave%4 == 0 {
			runtime.GC()
		}
		group.Wait()
	}
	fmt.Println(made, "main.descend")
}

func main() {
	fmt.Println("ready")
	bufio.NewReader(os.Stdin).ReadString('\n')
	if os.Args[1] == "orders" {
		orders()
		return
	}
	calls, _ := strconv.Atoi(os.Args[2])
	deep(calls)
}
