package runtime

import (
	"internal/abi"
	"sync/atomic"
	"unsafe"
)

// A frameNote is kept in a field of a frame's type that reflection leaves unused.
type frameNote struct {
	signature   *abi.FuncType
	hasReceiver bool
	plan        atomic.Pointer[callPlan]
}

func noteOf(frameType *_type) *atomic.Pointer[frameNote] {
	return (*atomic.Pointer[frameNote])(unsafe.Pointer(&frameType.Equal))
}

//aloop:after reflect.funcLayout
func noteFrameType(signature *abi.FuncType, receiver *_type, _ unsafe.Pointer, frameType *_type) {
	if noteOf(frameType).Load() == nil {
		noteOf(frameType).Store(&frameNote{signature: signature, hasReceiver: receiver != nil})
	}
}

// A madeFunction is the start of a closure that reflection made. Its second word is of no other use here.
type madeFunction struct {
	code uintptr
	made *madeCall
}

type madeCall struct {
	plan *callPlan
	run  func(closure, frame unsafe.Pointer, isDone *bool, regs *abi.RegArgs)
	// Where the closure holds the function that a panic would have called, or zero for a method.
	targetAt uintptr
}

// As the target of a panic, it stands for whatever reflection calls next.
const nextReflectedCall = ^uintptr(0)

//go:linkname callReflect reflect.callReflect
func callReflect(closure, frame unsafe.Pointer, isDone *bool, regs *abi.RegArgs)

//go:linkname callMethod reflect.callMethod
func callMethod(closure, frame unsafe.Pointer, isDone *bool, regs *abi.RegArgs)

//aloop:provides reflect.makeFuncStub reflect.methodValueCall
func withoutAdapter() {
	throw("a function that reflection made was called with a signature that the program lacks")
}

func (f *madeFunction) adapt(made *madeCall) {
	if f.made = made; made.plan.entryAdapter != 0 {
		f.code = made.plan.entryAdapter
	}
}

//aloop:after reflect.MakeFunc
func adaptMadeFunction(_ eface, _ unsafe.Pointer, signature *abi.FuncType, f *madeFunction) {
	f.adapt(&madeCall{planCall(signature, false), callReflect, 5 * wordBytes})
}

//aloop:after reflect.makeMethodValue
func adaptMethodValue(_ string, _ eface, _ uintptr, signature *abi.FuncType, f *madeFunction) {
	f.adapt(&madeCall{planCall(signature, false), callMethod, 0})
}

func (f *madeFunction) run(frame unsafe.Pointer) {
	var unused abi.RegArgs
	var isDone bool
	if r := regs(); r.target == f.code {
		if r.target = nextReflectedCall; f.made.targetAt != 0 {
			r.target = codeOf(*(*func())(unsafe.Add(unsafe.Pointer(f), f.made.targetAt)))
		}
	}
	f.made.run(unsafe.Pointer(f), frame, (*bool)(noescape(unsafe.Pointer(&isDone))), (*abi.RegArgs)(noescape(unsafe.Pointer(&unused))))
}

// enterReflection is what an entry adapter calls. The results replace the words of the arguments.
func enterReflection(f *madeFunction, first *uintptr) {
	plan := f.made.plan
	words := unsafe.Slice(first, max(len(plan.params), len(plan.results)))
	frame := unsafe.Pointer(unsafe.SliceData(make([]unsafe.Pointer, plan.frameBytes/wordBytes)))
	for index, s := range plan.params[:plan.arguments] {
		if s.size == 0 {
			memmove(unsafe.Add(frame, s.offset), unsafe.Pointer(words[index]), s.bytes)
		} else {
			memmove(unsafe.Add(frame, s.offset), unsafe.Pointer(&words[index]), uintptr(s.size))
		}
	}
	f.run(frame)
	for index, s := range plan.params[plan.arguments:] {
		memmove(unsafe.Pointer(words[plan.arguments+index]), unsafe.Add(frame, s.offset), s.bytes)
	}
	for index, s := range plan.results {
		words[index] = s.read(frame)
	}
}

func reflectcall(frameType *_type, closure, frame unsafe.Pointer, _, _, _ uint32, _ *abi.RegArgs) {
	note := noteOf(frameType).Load()
	plan := note.plan.Load()
	if plan == nil {
		plan = planCall(note.signature, note.hasReceiver)
		note.plan.Store(plan)
	}
	f := (*madeFunction)(closure)
	if regs().target == nextReflectedCall {
		regs().target = f.code
	}
	if f.code == codeOf(withoutAdapter) {
		f.run(frame)
	} else if plan.callAdapter == 0 {
		withoutAdapter()
	} else {
		plan.call(closure, frame)
	}
}
