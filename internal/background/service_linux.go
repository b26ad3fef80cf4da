package background

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// ErrRunning says that the service is running, or that another process is starting it.
var ErrRunning error = unix.EWOULDBLOCK

// withSocket gives use a new socket and the service's address. Package net is avoided, since it would slow every hit's start.
func (s Service) withSocket(flags int, use func(fd int, address unix.Sockaddr) error) (*os.File, error) {
	dir, err := unix.Open(socketDir(s.CacheDir), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(dir)
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|flags, 0)
	if err != nil {
		return nil, err
	}
	// A socket's path may have only 107 bytes.
	if err := use(fd, &unix.SockaddrUnix{Name: "/proc/self/fd/" + strconv.Itoa(dir) + "/" + s.Name}); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), s.Name), nil
}

// Dial connects to the service, if it is running.
func (s Service) Dial() (*os.File, error) {
	return s.withSocket(unix.SOCK_NONBLOCK, func(fd int, address unix.Sockaddr) error {
		err := unix.Connect(fd, address)
		if err == nil && !isOwnUser(fd) {
			err = errors.New("another user listens on the socket")
		}
		return err
	})
}

func isOwnUser(socket int) bool {
	peer, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	return err == nil && int(peer.Uid) == os.Geteuid()
}

// Launch starts the service as a job, whose first argument is its socket. It listens first, so that no client need wait for the job.
func (s Service) Launch(job string, args, env []string) error {
	if s.CacheDir == "" {
		return os.ErrNotExist
	}
	path := filepath.Join(socketDir(s.CacheDir), s.Name)
	_ = os.MkdirAll(filepath.Dir(path), 0o700) // opening the lock tells
	lock, err := os.OpenFile(path+".lock", os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return err
	}
	os.Remove(path)
	listener, err := s.withSocket(0, func(fd int, address unix.Sockaddr) error {
		return errors.Join(unix.Bind(fd, address), unix.Listen(fd, unix.SOMAXCONN))
	})
	if err != nil {
		return err
	}
	defer listener.Close()
	return Start(job, append([]string{path}, args...), env, listener, lock)
}

// Serve is for the job that Launch started, once it has called Detach(ServiceFiles). It returns when
// the service has been idle for that long, or its socket has been removed. It calls tick every so often.
func Serve(socket string, idle time.Duration, serve func(connection *os.File), tick func()) {
	var mu sync.Mutex
	active, lastUsed := 0, time.Now()
	count := func(change int) {
		mu.Lock()
		defer mu.Unlock()
		active, lastUsed = active+change, time.Now()
	}
	go accept(func(connection *os.File) {
		count(1)
		defer count(-1)
		defer connection.Close()
		serve(connection)
	})
	own, _ := os.Lstat(socket)
	for range time.Tick(250 * time.Millisecond) {
		tick()
		mu.Lock()
		// A cache that was removed and made again has another process's socket under this name.
		now, _ := os.Lstat(socket)
		listening := os.SameFile(own, now)
		if active == 0 && (!listening || time.Since(lastUsed) > idle) {
			if listening {
				os.Remove(socket)
			}
			return // still locked, so that no client is begun
		}
		mu.Unlock()
	}
}

func accept(serve func(*os.File)) {
	const listener = 3
	for {
		fd, _, err := unix.Accept4(listener, unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
		if err != nil {
			time.Sleep(10 * time.Millisecond)
		} else if connection := os.NewFile(uintptr(fd), "client"); isOwnUser(fd) {
			go serve(connection)
		} else {
			connection.Close()
		}
	}
}
