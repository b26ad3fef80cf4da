package sched

import (
	"strings"
	"sync"
)

// tokens is a client of the jobserver of GNU make or ninja. A nil one never makes anyone wait.
type tokens struct {
	mu   sync.Mutex
	pool pool
	// implicitUsed says that the one job which make gives every child is running.
	implicitUsed bool
	held         []byte
	closed       bool
}

// pool is a pipe of tokens. Neither method blocks.
type pool interface {
	take() (byte, bool)
	give(byte)
}

// Jobserver returns the jobserver that makeflags names, if any, and whether this process can use it.
func Jobserver(makeflags string) (name string, usable bool) {
	return namedJobserver(makeflags), joinJobserver(makeflags) != nil
}

// namedJobserver follows the last of make's options that names one, as make's manual says to.
func namedJobserver(makeflags string) string {
	auth := ""
	// make puts a backslash before a space within a word, such as a fifo's path.
	for word := range strings.FieldsSeq(strings.ReplaceAll(makeflags, `\ `, "\x00")) {
		if word == "--" {
			break
		}
		if name, value, _ := strings.Cut(word, "="); name == "--jobserver-auth" || name == "--jobserver-fds" {
			auth = strings.ReplaceAll(value, "\x00", " ")
		}
	}
	return auth
}

func joinJobserver(makeflags string) *tokens {
	if pool, ok := openPool(namedJobserver(makeflags)); ok {
		return &tokens{pool: pool}
	}
	return nil
}

func (t *tokens) take() bool {
	if t == nil {
		return true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.implicitUsed {
		t.implicitUsed = true
		return true
	}
	if t.closed {
		return false
	}
	b, ok := t.pool.take()
	if ok {
		t.held = append(t.held, b)
	}
	return ok
}

// give returns a real token while any is held, whichever stage ended, so that make can use it.
func (t *tokens) give() {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.held) == 0 {
		t.implicitUsed = false
		return
	}
	t.pool.give(t.held[0])
	t.held = t.held[1:]
}

func (t *tokens) close() {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, b := range t.held {
		t.pool.give(b)
	}
	t.held, t.closed = nil, true
}
