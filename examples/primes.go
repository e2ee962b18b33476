// Prints the first primes, from a chain of goroutines that each strike out the multiples of one.
package main

import "fmt"

func main() {
	numbers := make(chan int)
	go func(out chan<- int) {
		for n := 2; ; n++ {
			out <- n
		}
	}(numbers)
	for range 10 {
		prime, rest := <-numbers, make(chan int)
		fmt.Println(prime)
		go func(in <-chan int) {
			for n := range in {
				if n%prime != 0 {
					rest <- n
				}
			}
		}(numbers)
		numbers = rest
	}
}
