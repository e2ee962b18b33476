package runtime

import "unsafe"

// One thread waits in epoll, and wakes the goroutines.
var epoll struct {
	fd        uintptr
	isStarted bool
	events    [128]epollEvent
}

//aloop:provides internal/poll.runtime_pollServerInit
func initPoller() {
	const closeOnExec = 0x80000
	if epoll.fd = systemCall(sysEpollCreate, closeOnExec, 0, 0, 0, 0, 0); failed(epoll.fd) {
		print("runtime: epollcreate failed with ", -epoll.fd, "\n")
		throw("runtime: netpollinit failed")
	}
}

//aloop:provides internal/poll.runtime_isPollServerDescriptor
func isPoller(fd uintptr) bool { return epoll.fd != 0 && fd == epoll.fd }

const pollIn, pollOut, pollError, pollHangUp, pollPeerClosed, pollOnEdges = 1, 4, 8, 0x10, 0x2000, 1 << 31

func watchFile(f *pollFile) (errno int) {
	const add = 1
	event := epollEvent{events: pollIn | pollOut | pollPeerClosed | pollOnEdges}
	*(*uintptr)(unsafe.Pointer(&event.data)) = uintptr(unsafe.Pointer(f))
	return int(-systemCall(sysEpollCtl, epoll.fd, add, f.fd, uintptr(unsafe.Pointer(&event)), 0, 0))
}

func forgetFile(f *pollFile) {
	const remove = 2
	systemCall(sysEpollCtl, epoll.fd, remove, f.fd, 0, 0, 0)
}

func startPolling() {
	if lock(&poller.lock); !epoll.isStarted {
		epoll.isStarted = true
		startThread(pollFiles, 0, nil)
	}
	unlock(&poller.lock)
}

func pollFiles(uintptr) {
	for {
		count := systemCall(sysEpollPwait, epoll.fd, uintptr(unsafe.Pointer(&epoll.events)), uintptr(len(epoll.events)), ^uintptr(0), 0, 0)
		for index := uintptr(0); !failed(count) && index < count; index++ {
			events := epoll.events[index].events
			f := *(**pollFile)(unsafe.Pointer(&epoll.events[index].data))
			lock(&f.lock)
			f.hasError = events == pollError
			f.sides[0].isReady = f.sides[0].isReady || events&(pollIn|pollPeerClosed|pollHangUp|pollError) != 0
			f.sides[1].isReady = f.sides[1].isReady || events&(pollOut|pollHangUp|pollError) != 0
			f.release()
		}
	}
}
