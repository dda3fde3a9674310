// Functions for the planner to find. It is never run.
package main

import "os"

type Shop struct{ orders int }

//go:noinline
func (shop *Shop) Place(count int) int {
	shop.orders += count
	os.Stdout.WriteString("placed")
	return shop.orders
}

//go:noinline
func First[T any](all []T) T { return all[0] }

func main() {
	os.Exit(new(Shop).Place(First([]int{1})))
}
