package runtime

import (
	"internal/abi"
	"unsafe"
)

const (
	specialWeak = iota
	specialFinalizer
	specialCleanup
)

// A special is something to do when an object dies. It does not keep the object alive.
type special struct {
	next    *special
	address uintptr
	kind    uint8
	// A cleanup's identity.
	id uint64
	// What a weak pointer points to.
	handle *uintptr
	// It gets the object if it is a finalizer.
	run    func(unsafe.Pointer)
	object unsafe.Pointer
}

var specials struct {
	lock    mutex
	buckets []*special
	count   int
	lastID  uint64
	// Those whose objects have died.
	due       *special
	isRunning bool
}

func specialBucket(address uintptr) **special {
	return &specials.buckets[uint64(address)*0x9e3779b97f4a7c15>>32&uint64(len(specials.buckets)-1)]
}

// findSpecial gives the link to it, which holds nil if there is none. The table is locked.
func findSpecial(address uintptr, kind uint8, id uint64) **special {
	if specials.count >= len(specials.buckets) {
		old := specials.buckets
		specials.buckets, collector.specials = make([]*special, max(16, 2*len(old))), markSpecials
		for _, s := range old {
			for s != nil {
				next, bucket := s.next, specialBucket(s.address)
				s.next, *bucket, s = *bucket, s, next
			}
		}
	}
	link := specialBucket(address)
	for *link != nil && ((*link).address != address || (*link).kind != kind || (*link).id != id) {
		link = &(*link).next
	}
	return link
}

func removeSpecial(address uintptr, kind uint8, id uint64) {
	lock(&specials.lock)
	if link := findSpecial(address, kind, id); *link != nil {
		*link = (*link).next
		specials.count--
	}
	unlock(&specials.lock)
}

// addSpecial gives the one that is in the table afterwards.
func addSpecial(s *special) *special {
	lock(&specials.lock)
	if s.kind == specialCleanup {
		specials.lastID++
		s.id = specials.lastID
	}
	link := findSpecial(s.address, s.kind, s.id)
	if *link == nil {
		*link = s
		specials.count++
	}
	s = *link
	unlock(&specials.lock)
	return s
}

// markSpecials runs once all that is reachable is marked.
func markSpecials(w *marker) {
	// An object is finalized before those that it points to.
	for _, s := range specials.buckets {
		for ; s != nil; s = s.next {
			if s.kind == specialFinalizer {
				w.scanObject(s.address)
			}
		}
	}
	finishMarking(w)
	for kind := uint8(specialWeak); kind <= specialCleanup; kind++ {
		for index := range specials.buckets {
			for link := &specials.buckets[index]; *link != nil; {
				s := *link
				if _, _, isMarked := findObject(s.address); isMarked || s.kind != kind {
					link = &s.next
					continue
				}
				*link = s.next
				specials.count--
				retireSpecial(w, s)
			}
		}
		finishMarking(w)
	}
}

func retireSpecial(w *marker, s *special) {
	switch s.kind {
	case specialWeak:
		*s.handle = 0
		return
	case specialFinalizer:
		s.object = unsafe.Pointer(s.address)
		w.mark(s.address)
	}
	s.next, specials.due = specials.due, s
}

// runDueSpecials tells whether there were any.
func runDueSpecials() bool {
	lock(&specials.lock)
	s := specials.due
	specials.due, specials.isRunning = nil, s != nil
	unlock(&specials.lock)
	wereDue := s != nil
	for s != nil {
		run, object := s.run, s.object
		s.object, s = nil, s.next
		run(object)
	}
	return wereDue
}

//aloop:provides weak.runtime_registerWeakPointer
func registerWeakPointer(p unsafe.Pointer) unsafe.Pointer {
	handle := new(uintptr)
	*handle = uintptr(p)
	handle = addSpecial(&special{address: uintptr(p), kind: specialWeak, handle: handle}).handle
	KeepAlive(p)
	return unsafe.Pointer(handle)
}

//aloop:provides weak.runtime_makeStrongFromWeak
func makeStrongFromWeak(handle *uintptr) unsafe.Pointer { return unsafe.Pointer(*handle) }

// A Cleanup is a handle to a call that AddCleanup arranged.
type Cleanup struct {
	id      uint64
	address uintptr
}

// AddCleanup calls cleanup(arg) on another goroutine some time after ptr's object has become unreachable.
func AddCleanup[T, S any](ptr *T, cleanup func(S), arg S) Cleanup {
	if ptr == nil {
		panic("runtime.AddCleanup: ptr is nil")
	}
	pointer := unsafe.Pointer(abi.Escape(ptr))
	if kind := abi.TypeFor[S]().Kind(); kind == abi.Pointer || kind == abi.UnsafePointer {
		if pointer == *(*unsafe.Pointer)(unsafe.Pointer(&arg)) {
			panic("runtime.AddCleanup: ptr is equal to arg, cleanup will never run")
		}
	}
	return addCleanup(pointer, func(unsafe.Pointer) { cleanup(arg) })
}

func addCleanup(pointer unsafe.Pointer, run func(unsafe.Pointer)) Cleanup {
	collector.afterwards = startFinalizers
	s := addSpecial(&special{address: uintptr(pointer), kind: specialCleanup, run: run})
	KeepAlive(pointer)
	return Cleanup{s.id, s.address}
}

// Stop cancels the call, unless it is due already.
func (c Cleanup) Stop() {
	if c.id != 0 {
		removeSpecial(c.address, specialCleanup, c.id)
	}
}

// SetFinalizer calls finalizer(obj) on another goroutine once obj has become unreachable. With nil, it cancels that.
func SetFinalizer(obj any, finalizer any) {
	obj = abi.Escape(obj)
	object, function := *efaceOf(&obj), *efaceOf(&finalizer)
	if object.typ == nil {
		throw("runtime.SetFinalizer: first argument is nil")
	} else if object.typ.Kind() != abi.Pointer {
		throw("runtime.SetFinalizer: first argument is " + typeString(object.typ) + ", not pointer")
	}
	if function.typ == nil {
		removeSpecial(uintptr(object.data), specialFinalizer, 0)
		return
	}
	signature := function.typ.FuncType()
	if signature == nil {
		throw("runtime.SetFinalizer: second argument is " + typeString(function.typ) + ", not a function")
	}
	word, fits := finalizerArgument(signature, object.typ)
	if !fits {
		throw("runtime.SetFinalizer: cannot pass " + typeString(object.typ) + " to finalizer " + typeString(function.typ))
	}
	collector.afterwards = startFinalizers
	s := &special{address: uintptr(object.data), kind: specialFinalizer}
	s.run = func(object unsafe.Pointer) {
		plan := planCall(signature, false)
		frame := make([]unsafe.Pointer, plan.frameBytes/wordBytes)
		if frame[0] = object; word != 0 {
			frame[0], frame[1] = unsafe.Pointer(word), object
		}
		plan.call(function.data, unsafe.Pointer(&frame[0]))
	}
	if addSpecial(s) != s {
		throw("runtime.SetFinalizer: finalizer already set")
	}
	KeepAlive(obj)
}

// finalizerArgument gives the first word of the argument if that is an interface.
func finalizerArgument(signature *abi.FuncType, object *_type) (word uintptr, fits bool) {
	if signature.InCount != 1 || signature.IsVariadic() {
		return 0, false
	}
	switch param := signature.In(0); {
	case param.Kind() == abi.Pointer:
		return 0, param == object || param.Elem() == object.Elem() && !(param.HasName() && object.HasName())
	case param.Kind() != abi.Interface:
		return 0, false
	case len(param.InterfaceType().Methods) == 0:
		return uintptr(unsafe.Pointer(object)), true
	default:
		word = itabFor(param.InterfaceType(), object)
		return word, word != 0
	}
}

// A Pinner keeps objects alive. None ever moves.
type Pinner struct{ pinned []any }

// Pin keeps the object of a pointer until Unpin.
func (p *Pinner) Pin(pointer any) {
	if t := abi.TypeOf(pointer); t == nil || t.Kind() != abi.Pointer && t.Kind() != abi.UnsafePointer {
		panic(errorString("runtime.Pinner: argument is not a pointer"))
	}
	p.pinned = append(p.pinned, pointer)
}

// Unpin lets go of all its objects.
func (p *Pinner) Unpin() { p.pinned = nil }
