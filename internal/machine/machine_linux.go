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
			memory.limitBy("/sys/fs/cgroup", parts[2], "memory.max", "memory.current", "")
		} else if len(parts) == 3 && parts[1] == "memory" {
			memory.limitBy("/sys/fs/cgroup/memory", parts[2], "memory.limit_in_bytes", "memory.usage_in_bytes", "total_")
		}
	}
	return memory
}

func (m *Memory) limitBy(mount, group, limitFile, usageFile, statPrefix string) {
	for ; ; group = filepath.Dir(group) {
		dir := mount + group + "/"
		if limit := field(read(dir+limitFile), ""); limit > 0 && limit < m.Total*2 {
			stat := read(dir + "memory.stat")
			files := field(stat, statPrefix+"inactive_file ") + field(stat, statPrefix+"active_file ")
			m.Total = min(m.Total, limit)
			m.Available = min(m.Available, limit-field(read(dir+usageFile), "")+files)
		}
		if len(group) <= 1 {
			return
		}
	}
}

// OutOfMemoryKills counts the processes that the kernel has ended for memory since it started.
func OutOfMemoryKills() int64 { return field(read("/proc/vmstat"), "oom_kill ") }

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
	tree := []Process{{pid, strings.TrimSpace(read(dir + "/comm")), field(status, "VmRSS:") << 10}}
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
