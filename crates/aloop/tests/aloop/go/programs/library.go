// The standard library: formatting, reflection, files and the names of callers.
package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"runtime"
	"strings"
)

type point struct {
	X, Y float32
	Tags map[string][2]int8
}

func (p point) Scaled(by float32, label ...string) (point, string) {
	return point{p.X * by, p.Y * by, p.Tags}, strings.Join(label, "+")
}

func where(skip int) string {
	pc, file, line, _ := runtime.Caller(skip)
	frame, _ := runtime.CallersFrames([]uintptr{pc + 1}).Next()
	return fmt.Sprint(frame.Function, " ", file[strings.LastIndex(file, "/")+1:], ":", line)
}

func inlined() string { return where(1) }

func main() {
	p := point{1.5, -2, map[string][2]int8{"b": {1, -1}, "a": {}}}
	results := reflect.ValueOf(p).MethodByName("Scaled").Call([]reflect.Value{
		reflect.ValueOf(float32(2)), reflect.ValueOf("x"), reflect.ValueOf("y"),
	})
	fmt.Fprintf(os.Stderr, "%+v %q\n", results[0], results[1])

	var swap func(string, [3]float64) ([3]float64, string)
	reflect.ValueOf(&swap).Elem().Set(reflect.MakeFunc(reflect.TypeOf(swap), func(in []reflect.Value) []reflect.Value {
		runtime.GC()
		return []reflect.Value{in[1], in[0]}
	}))
	array, text := swap(strings.Repeat("ab", 3), [3]float64{1, 2, 3})
	_, err := os.Open("/no such file")
	fmt.Fprintln(os.Stderr, array, text, errors.As(err, new(*fs.PathError)), where(1), inlined())
}
