// Closures, interfaces, generics, maps, deferred calls, and the messages of failed checks.
package main

import "unsafe"

var (
	first  = note("first", second)
	second = note("second", 1)
	table  = [...]string{2: "two", 5: "five"}
	copied = table
)

// A variable without a value holds back those that mention it.
var (
	late  = note("late", unset)
	early = note("early", 0)
	unset int
)

func kind[T any](T) bool { var zero T; return any(zero) == nil }

func note(name string, n int) int { println("init", name, n); return n + 1 }

type shape interface{ area() float64 }
type square struct{ side float64 }
type named struct {
	*square
	name string
}

func (s square) area() float64 { return s.side * s.side }

type number interface{ ~int8 | ~float32 }

func sum[T number](values ...T) (total T) {
	for _, value := range values {
		total += value
	}
	return total
}

func upTo(n int) func(func(int) bool) {
	return func(yield func(int) bool) {
		defer println("iterator ends")
		for i := 0; i < n && yield(i); i++ {
		}
	}
}

func find(wanted int) (found int) {
	for i := range upTo(10) {
		defer func() { found += 100 }()
		if i == wanted {
			return i
		}
	}
	return -1
}

func fails(run func()) {
	defer func() { println(recover().(error).Error()) }()
	run()
}

func repanics() (text string) {
	defer func() { text += recover().(string) }()
	defer func() { text = recover().(string); panic("second") }()
	panic("first ")
}

type wide struct {
	words [40]int
	next  *wide
}

//go:noinline
func both(a, b *int) [2]*int { own := *a + *b; return [2]*int{a, &own} }

// A pointer that comes back in an array must outlive this call.
//
//go:noinline
func escaping() [2]*int { a, b := 3, 4; return both(&a, &b) }

//go:noinline
func reset(w *wide) { *w = wide{} }

func main() {
	println(first, second, copied[5], len(copied))
	println(late, early, kind[shape](square{}), kind(square{}))
	var counters []func() int
	for i := range 3 {
		counters = append(counters, func() int { i += 10; return i })
	}
	println(counters[0](), counters[0](), counters[2]())
	var s shape = named{&square{3}, "nine"}
	println(int(s.area()), sum[int8](100, 100), int(sum[float32](1.5, 2.5)), find(2), repanics())

	type key struct {
		name  string
		value any
	}
	counts, empty := map[key]int{}, map[struct{}]int{}
	for i := range 5000 {
		counts[key{table[2+i%2*3], i % 2500}]++
		empty[struct{}{}]++
	}
	println(len(counts), counts[key{"two", 4}], counts[key{"two", int8(4)}], empty[struct{}{}])

	w := &wide{next: new(wide)}
	w.words[39] = 1
	reset(w)
	least, minusOne, far := -1<<63, -1, uint(70)
	println(w.words[39], w.next == nil, least/minusOne, least%minusOne, least>>far, 1<<far == least)

	pair := escaping()
	*escaping()[0] = 9
	println(*pair[0], *pair[1])

	var nothing *square
	list, zero := []int{1, 2, 3}, 0
	fails(func() { _ = list[3+zero] })
	fails(func() { _ = list[2 : 1+zero] })
	fails(func() { _ = [4]int(list) })
	fails(func() { println(1 / zero) })
	fails(func() { println(nothing.side) })
	fails(func() { reset(nil) })
	fails(func() { s = nothing; counters[0](); s.area() })
	fails(func() { _ = any(zero).(string) })
	fails(func() { counts[key{"", list}]++ })
	fails(func() { _ = unsafe.Slice(&zero, minusOne) })
}
