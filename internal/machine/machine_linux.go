package machine

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// ReadMemory counts file pages as available, since the kernel drops them before it kills.
func ReadMemory() Memory {
	info := read("/proc/meminfo")
	memory := Memory{field(info, "MemTotal:") << 10, field(info, "MemAvailable:") << 10}
	if memory.Total == 0 {
		memory = unlimited
	}
	for line := range strings.Lines(read("/proc/self/cgroup")) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(parts) == 3 && parts[1] == "" {
			memory.limitBy(cgroup2, parts[2])
		} else if len(parts) == 3 && parts[1] == "memory" {
			memory.limitBy(cgroup1, parts[2])
		}
	}
	return memory
}

// hierarchy names the files of one version of cgroups.
type hierarchy struct {
	mount, usage string
	limits       []string
	// reclaimable are the lines of memory.stat for what the kernel can drop.
	reclaimable []string
}

var (
	cgroup1 = hierarchy{"/sys/fs/cgroup/memory", "memory.usage_in_bytes", []string{"memory.limit_in_bytes"}, []string{"total_inactive_file ", "total_active_file "}}
	// Past memory.high nothing is killed, but without swap everything crawls.
	cgroup2 = hierarchy{"/sys/fs/cgroup", "memory.current", []string{"memory.max", "memory.high"}, []string{"inactive_file ", "active_file ", "slab_reclaimable "}}
)

func (m *Memory) limitBy(h hierarchy, group string) {
	for ; ; group = filepath.Dir(group) {
		dir, limit := h.mount+group+"/", unlimited.Total
		for _, name := range h.limits {
			if stated := field(read(dir+name), ""); stated > 0 {
				limit = min(limit, stated)
			}
		}
		if limit < unlimited.Total {
			stat, used := read(dir+"memory.stat"), field(read(dir+h.usage), "")
			for _, label := range h.reclaimable {
				used -= field(stat, label)
			}
			m.Total, m.Available = min(m.Total, limit), min(m.Available, limit-used)
		}
		if len(group) <= 1 {
			return
		}
	}
}

// OutOfMemoryKills counts the processes that the kernel has ended for memory since it started.
func OutOfMemoryKills() int64 { return field(read("/proc/vmstat"), "oom_kill ") }

// OfferToKiller has the kernel end this process, or its later children, before any other when memory runs out.
func OfferToKiller(pid int) {
	if OwnsProc() {
		_ = os.WriteFile("/proc/"+strconv.Itoa(pid)+"/oom_score_adj", []byte("1000"), 0) // else the largest goes
	}
}

// Tree returns a process and its descendants, parents first.
func Tree(pid int) []Process {
	if !OwnsProc() {
		return nil
	}
	dir := "/proc/" + strconv.Itoa(pid)
	status := read(dir + "/status")
	if status == "" {
		return nil
	}
	tree := []Process{{pid, strings.TrimSpace(read(dir + "/comm")), field(status, "VmRSS:") << 10, field(status, "VmHWM:") << 10}}
	threads, _ := os.ReadDir(dir + "/task")
	for _, thread := range threads {
		for child := range strings.FieldsSeq(read(dir + "/task/" + thread.Name() + "/children")) {
			tree = append(tree, Tree(int(field(child, "")))...)
		}
	}
	return tree
}

// OwnsProc reports whether /proc numbers processes as this one does. In a PID
// namespace that did not mount its own, it does not, and Tree would describe strangers.
func OwnsProc() bool {
	self, _ := os.Readlink("/proc/self")
	return self == strconv.Itoa(os.Getpid())
}

func read(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

// field returns the number after the label that starts some line, or 0.
func field(text, label string) int64 {
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(line, label); ok {
			word, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
			number, _ := strconv.ParseInt(word, 10, 64)
			return number
		}
	}
	return 0
}
