package machine

import (
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Tree returns a process and its descendants, parents first.
func Tree(pid int) []Process {
	snapshot, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPPROCESS, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = windows.CloseHandle(snapshot) }()
	var tree []Process
	children := map[int][]Process{}
	entry := windows.ProcessEntry32{Size: uint32(unsafe.Sizeof(windows.ProcessEntry32{}))}
	for err = windows.Process32First(snapshot, &entry); err == nil; err = windows.Process32Next(snapshot, &entry) {
		process := Process{Pid: int(entry.ProcessID), Name: strings.TrimSuffix(windows.UTF16ToString(entry.ExeFile[:]), ".exe")}
		if process.Pid == pid {
			tree = append(tree, process)
		} else if process.Name != "conhost" { // the console's, not a stage
			children[int(entry.ParentProcessID)] = append(children[int(entry.ParentProcessID)], process)
		}
	}
	for i := 0; i < len(tree); i++ {
		var born int64
		born, tree[i].Resident = inspect(tree[i].Pid)
		for _, child := range children[tree[i].Pid] {
			// An orphan keeps its parent's id, which Windows gives out again.
			if childBorn, _ := inspect(child.Pid); childBorn >= born {
				tree = append(tree, child)
			}
		}
	}
	return tree
}

// memoryCounters is PROCESS_MEMORY_COUNTERS.
type memoryCounters struct {
	size, _       uint32
	_, workingSet uintptr
	_             [6]uintptr
}

var getProcessMemoryInfo = windows.NewLazySystemDLL("kernel32.dll").NewProc("K32GetProcessMemoryInfo")

// inspect returns zeros for a process that is gone.
func inspect(pid int) (born, resident int64) {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
	if err != nil {
		return 0, 0
	}
	defer func() { _ = windows.CloseHandle(process) }()
	var created, unused windows.Filetime
	_ = windows.GetProcessTimes(process, &created, &unused, &unused, &unused)
	counters := memoryCounters{size: uint32(unsafe.Sizeof(memoryCounters{}))}
	_, _, _ = getProcessMemoryInfo.Call(uintptr(process), uintptr(unsafe.Pointer(&counters)), uintptr(counters.size))
	return created.Nanoseconds(), int64(counters.workingSet)
}
