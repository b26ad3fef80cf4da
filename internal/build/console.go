package build

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

// Console is the call's two streams. On a terminal it also keeps a line that shows the running stages.
type Console struct {
	stdout, stderr io.Writer

	mu      sync.Mutex
	running []*activity
	shown   bool
	closed  bool
}

type activity struct {
	name  string
	since time.Time
}

// quietFor keeps short compiles from showing anything.
const quietFor = 2 * time.Second

// NewConsole starts the line of progress if stderr is a terminal.
func NewConsole(stdout, stderr io.Writer) *Console {
	c := &Console{stdout: stdout, stderr: stderr}
	if file, ok := stderr.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		go func() {
			for time.Sleep(quietFor); c.draw(file); {
				time.Sleep(time.Second / 2)
			}
		}()
	}
	return c
}

func (c *Console) draw(terminal *os.File) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	var parts []string
	for _, a := range c.running {
		parts = append(parts, fmt.Sprintf("%s %s", a.name, time.Since(a.since).Truncate(time.Second)))
	}
	if len(parts) > 0 && !c.closed {
		line := []rune("kernkiln: " + strings.Join(parts, ", "))
		if width, _, err := term.GetSize(int(terminal.Fd())); err == nil && width > 1 {
			line = line[:min(len(line), width-1)]
		}
		fmt.Fprintf(terminal, "\r%s\x1b[K\r", string(line))
		c.shown = true
	}
	return !c.closed
}

func (c *Console) erase() {
	if c.shown {
		fmt.Fprint(c.stderr, "\r\x1b[K")
		c.shown = false
	}
}

// Print writes what a stage said. As with nvcc's tools, a stream that cannot be written does not fail the compile.
func (c *Console) Print(stdout, stderr string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if stdout != "" {
		c.erase()
		_, _ = io.WriteString(c.stdout, stdout)
	}
	if stderr != "" {
		c.erase()
		_, _ = io.WriteString(c.stderr, stderr)
	}
}

// Say writes a line of kernkiln's own.
func (c *Console) Say(line string) { c.Print("", line+"\n") }

func (c *Console) begin(name string) (end func()) {
	a := &activity{strings.ToValidUTF8(strings.Map(printable, name), "?"), time.Now()}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running = append(c.running, a)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.running = slices.DeleteFunc(c.running, func(other *activity) bool { return other == a })
	}
}

func printable(r rune) rune {
	if r < ' ' {
		return '?'
	}
	return r
}

// Close removes the line of progress.
func (c *Console) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erase()
	c.closed = true
}
