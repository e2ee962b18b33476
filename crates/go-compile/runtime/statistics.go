package runtime

import "unsafe"

// MemStats describes the heap. Stacks are part of that, and the fields that have no counterpart here are zero.
type MemStats struct {
	Alloc, TotalAlloc, Sys, Lookups, Mallocs, Frees                    uint64
	HeapAlloc, HeapSys, HeapIdle, HeapInuse, HeapReleased, HeapObjects uint64
	StackInuse, StackSys, MSpanInuse, MSpanSys, MCacheInuse, MCacheSys uint64
	BuckHashSys, GCSys, OtherSys, NextGC, LastGC, PauseTotalNs         uint64
	PauseNs, PauseEnd                                                  [256]uint64
	NumGC, NumForcedGC                                                 uint32
	GCCPUFraction                                                      float64
	EnableGC, DebugGC                                                  bool
	BySize                                                             [61]struct {
		Size           uint32
		Mallocs, Frees uint64
	}
}

// ReadMemStats fills in the figures as they are now.
func ReadMemStats(stats *MemStats) {
	*stats = MemStats{EnableGC: true}
	for onSystemStack(readStatistics, uintptr(unsafe.Pointer(stats)), 0) == 0 {
		yield()
	}
	KeepAlive(stats)
}

func readStatistics(address, _ uintptr) uintptr {
	if !stopWorld() {
		return 0
	}
	s := (*MemStats)(unsafe.Pointer(address))
	s.Alloc = uint64(heap.used)
	for index := range cacheCount() {
		c := cacheAt(index)
		s.Mallocs, s.TotalAlloc, s.Alloc = s.Mallocs+c.objects, s.TotalAlloc+c.totalBytes, s.Alloc+uint64(c.bytes)
		for class := range classCount() {
			if r := c.run(class); r.next < r.end {
				unused := uint64(r.end - r.next)
				s.Mallocs, s.TotalAlloc, s.Alloc = s.Mallocs-unused/uint64(r.size), s.TotalAlloc-unused, s.Alloc-unused
			}
		}
	}
	for index := uintptr(1); index < heap.top; index++ {
		if pageAt(index).kind != pageFree {
			s.HeapInuse += pageBytes
		}
	}
	s.Frees = min(collector.freedObjects, s.Mallocs)
	s.HeapAlloc, s.HeapObjects, s.HeapSys = s.Alloc, s.Mallocs-s.Frees, uint64(heap.top)<<pageShift
	s.HeapIdle, s.GCSys = s.HeapSys-s.HeapInuse, uint64(heap.top*(marksPerPage+unsafe.Sizeof(page{})))
	s.Sys, s.NextGC, s.LastGC = s.HeapSys+s.GCSys, uint64(heap.goal), uint64(collector.lastEnd)
	s.PauseTotalNs, s.PauseNs, s.PauseEnd = collector.totalPause, collector.pauses, collector.ends
	s.NumGC, s.NumForcedGC = collector.cycles, collector.forced
	startWorld()
	return 1
}

//aloop:provides runtime/debug.readGCStats
func readGCStats(out *[]int64) {
	count, list := min(collector.cycles, 256), (*out)[:0]
	for _, series := range [...]*[256]uint64{&collector.pauses, &collector.ends} {
		for age := range count {
			list = append(list, int64(series[(collector.cycles-1-age)%256]))
		}
	}
	*out = append(list, collector.lastEnd, int64(collector.cycles), int64(collector.totalPause))
}

// As package metrics declares it.
type metricSample struct {
	name   string
	kind   int
	scalar uint64
	_      unsafe.Pointer
}

type metric struct {
	next *metric
	name string
	read func() uint64
}

var metrics struct {
	lock  mutex
	first *metric
}

//aloop:provides internal/godebug.registerMetric
func registerMetric(name string, read func() uint64) {
	lock(&metrics.lock)
	metrics.first = &metric{metrics.first, name, read}
	unlock(&metrics.lock)
}

// A metric that is not kept has the kind for an unknown name.
//
//aloop:provides runtime/metrics.runtime_readMetrics
func readMetrics(samples []metricSample) {
	const unknown, integer = 0, 1
	for index := range samples {
		s := &samples[index]
		switch s.kind, s.scalar = integer, 0; s.name {
		case "/gc/cycles/total:gc-cycles":
			s.scalar = uint64(collector.cycles)
		case "/gc/heap/goal:bytes":
			s.scalar = uint64(heap.goal)
		case "/gc/heap/live:bytes":
			s.scalar = uint64(collector.liveBytes)
		case "/sched/goroutines:goroutines":
			s.scalar = uint64(NumGoroutine())
		case "/sched/gomaxprocs:threads":
			s.scalar = uint64(GOMAXPROCS(0))
		default:
			if !hasPrefix(s.name, "/godebug/") {
				s.kind = unknown
			}
			for m := metrics.first; m != nil; m = m.next {
				if m.name == s.name {
					s.scalar = m.read()
				}
			}
		}
	}
}
