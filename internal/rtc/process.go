package rtc

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/kernkiln/kernkiln/internal/proc"
	"github.com/kernkiln/kernkiln/internal/rtc/message"
)

// worker is one process that holds a libnvrtc.
type worker struct {
	pid                        int
	requests, replies, printed *os.File
	kill                       context.CancelFunc
	gone                       chan struct{}
	exit                       proc.Exit
	retire                     *time.Timer
}

func startWorker(program string, env []string) (*worker, error) {
	cmd := exec.Command(program)
	cmd.Env = env
	ctx, kill := context.WithCancel(context.Background())
	w := &worker{kill: kill, gone: make(chan struct{})}
	var stdin, stdout, stderr *os.File
	var errs [3]error
	stdin, w.requests, errs[0] = os.Pipe()
	w.replies, stdout, errs[1] = os.Pipe()
	w.printed, stderr, errs[2] = os.Pipe()
	defer closeAll(stdin, stdout, stderr)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
	started := make(chan error, 1)
	go func() {
		defer close(w.gone)
		var result proc.Result
		err := errors.Join(errs[:]...)
		if err == nil {
			result, err = proc.Run(ctx, cmd, proc.Watch{Started: func(pid int) { w.pid = pid; started <- nil }})
		}
		if w.exit = result.Exit; err != nil {
			started <- err
		}
	}()
	if err := <-started; err != nil {
		w.stop()
		return nil, fmt.Errorf("starting NVRTC's process: %w", err)
	}
	return w, nil
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}

// stop does not wait: the system takes some milliseconds to unmap the library.
func (w *worker) stop() {
	closeAll(w.requests, w.replies, w.printed)
	w.kill()
}

func (w *worker) alive() bool {
	select {
	case <-w.gone:
		return false
	default:
		return true
	}
}

// exchange is one request to a worker, as the watchdog sees it: a process that ends with the reply.
type exchange struct {
	*worker
	request message.Fields
	// beforeSending runs once the worker has been started.
	beforeSending func()
	// eachLine hears what NVRTC prints, while it still compiles.
	eachLine func(string)
	reply    message.Fields
	lines    []string
}

func (e *exchange) Pid() int { return e.pid }
func (e *exchange) Kill()    { e.kill() }

func (e *exchange) Wait() (exit proc.Exit) {
	var heard sync.WaitGroup
	heard.Go(e.listen)
	_, err := e.requests.Write(e.request.Encode())
	if err == nil {
		e.reply, err = message.Read(e.replies)
	}
	if err != nil {
		// Its pipes have closed, so it is on its way out. Killing it at once would hide why.
		defer time.AfterFunc(time.Second, e.kill).Stop()
		<-e.gone
		exit = e.exit
	}
	heard.Wait()
	return exit
}

func (e *exchange) listen() {
	for in := bufio.NewReader(e.printed); ; {
		line, err := in.ReadString('\n')
		if line = strings.TrimRight(line, "\r\n"); line == message.EndOfPrinted {
			return
		}
		if line != "" {
			e.lines = append(e.lines, line)
			if e.eachLine != nil {
				e.eachLine(line)
			}
		}
		if err != nil {
			return
		}
	}
}
