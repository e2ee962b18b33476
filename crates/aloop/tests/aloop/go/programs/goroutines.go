// Channels, locks, timers, coroutines, deep stacks and finalizers.
package main

import (
	"iter"
	"runtime"
	"sync"
	"time"
	"weak"
)

type node struct {
	next  *node
	value int
}

//go:noinline
func touch(words *[30]int) { words[29]++ }

// Each level has a pointer into the heap and a variable on the stack, which must outlast a collection at the bottom.
func descend(depth int) int {
	if depth == 0 {
		runtime.GC()
		runtime.Gosched()
		return 0
	}
	var words [30]int
	n := &node{value: depth}
	kept = n
	touch(&words)
	return descend(depth-1) + n.value + words[29]
}

var kept *node

// Stacks grow in the middle of allocations of the sizes that stacks have.
func churn(depth int) int {
	if depth == 0 {
		return 0
	}
	room := make([]byte, 2048<<(depth%3))
	rooms[depth%len(rooms)], room[len(room)-1] = room, 1
	return churn(depth-1) + int(room[len(room)-1])
}

var rooms [3][]byte

func pipeline() (total int) {
	numbers, squares := make(chan int), make(chan *node, 4)
	var workers sync.WaitGroup
	for range 8 {
		workers.Go(func() {
			for n := range numbers {
				squares <- &node{value: n * n}
			}
		})
	}
	go func() { workers.Wait(); close(squares) }()
	for next, source := 0, numbers; ; {
		select {
		case source <- next:
			if next++; next == 500 {
				close(numbers)
				source = nil
			}
		case square, isOpen := <-squares:
			if !isOpen {
				return total
			}
			total += square.value
		}
	}
}

func letters(yield func(string) bool) {
	for _, letter := range "añb" {
		if !yield(string(letter)) {
			return
		}
	}
}

//go:noinline
func doomed(finalized chan int) weak.Pointer[node] {
	n := &node{value: 7}
	runtime.SetFinalizer(n, func(n *node) { finalized <- n.value })
	return weak.Make(n)
}

func main() {
	println(descend(3000), pipeline())

	sums := make(chan int)
	for depth := 20; depth < 200; depth += 45 {
		go func() { sums <- churn(depth) }()
		println(<-sums)
	}

	next, stop := iter.Pull(letters)
	first, _ := next()
	second, _ := next()
	stop()
	_, more := next()
	println(first, second, more)

	ended := make(chan string)
	go func() {
		defer func() { ended <- "deferred after Goexit" }()
		runtime.Goexit()
	}()
	println(<-ended)

	time.AfterFunc(time.Millisecond, func() { ended <- "timer" })
	select {
	case text := <-ended:
		println(text)
	case <-time.After(time.Hour):
	}

	finalized := make(chan int)
	pointer := doomed(finalized)
	runtime.GC()
	runtime.GC()
	println(<-finalized, pointer.Value() == nil)
}
