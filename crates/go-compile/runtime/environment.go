package runtime

import (
	"internal/goarch"
	"internal/goos"
	"unsafe"
)

const (
	// GOOS is the system that the program runs on.
	GOOS string = goos.GOOS
	// GOARCH is its processor.
	GOARCH string = goarch.GOARCH
	// Compiler is "gc", since the program is built from the files that gc would choose.
	Compiler = "gc"
)

var arguments, environment []string

// The compiler sets these.
var buildVersion, buildRoot, defaultGODEBUG string

// Version is that of the standard library.
func Version() string { return buildVersion }

// GOROOT is the variable of that name, or else the root that the program was built with.
func GOROOT() string {
	if root := getenv("GOROOT"); root != "" {
		return root
	}
	return buildRoot
}

func getenv(name string) string {
	for _, entry := range environment {
		if len(entry) > len(name) && entry[len(name)] == '=' && hasPrefix(entry, name) {
			return entry[len(name)+1:]
		}
	}
	return ""
}

func cString(p *byte) string {
	n := 0
	for load8(unsafe.Pointer(p), uintptr(n)) != 0 {
		n++
	}
	return unsafe.String(p, n)
}

//aloop:provides os.runtime_args
func copyArguments() []string { return append([]string{}, arguments...) }

//aloop:provides syscall.runtime_envs
func copyEnvironment() []string { return append([]string{}, environment...) }

var godebug struct {
	// It counts once the program has changed the variable.
	value     string
	isChanged bool
	update    func(defaults, value string)
	counter   func(name string) func()
}

func godebugValue() string {
	if godebug.isChanged {
		return godebug.value
	}
	return getenv("GODEBUG")
}

func allowsNilPanic() bool {
	const setting = "panicnil="
	allows := false
	for _, settings := range [...]string{defaultGODEBUG, godebugValue()} {
		for ; len(settings) > len(setting); settings = settings[1:] {
			if hasPrefix(settings, setting) {
				allows = settings[len(setting)] == '1'
			}
		}
	}
	if allows && godebug.counter != nil {
		godebug.counter("panicnil")()
	}
	return allows
}

//aloop:provides internal/godebug.setUpdate
func watchGODEBUG(update func(defaults, value string)) {
	godebug.update = update
	update(defaultGODEBUG, godebugValue())
}

//aloop:provides internal/godebug.setNewIncNonDefault
func countGODEBUG(counter func(name string) func()) { godebug.counter = counter }

//aloop:provides syscall.runtimeSetenv
func noteSetenv(name, value string) {
	if name == "GODEBUG" {
		if godebug.value, godebug.isChanged = value, true; godebug.update != nil {
			godebug.update(defaultGODEBUG, value)
		}
	}
}

//aloop:provides syscall.runtimeUnsetenv
func noteUnsetenv(name string) { noteSetenv(name, "") }

//aloop:provides syscall.runtimeClearenv
func noteClearenv(map[string]int) { noteSetenv("GODEBUG", "") }

//aloop:provides runtime/debug.modinfo
func moduleInformation() string { return "" }
