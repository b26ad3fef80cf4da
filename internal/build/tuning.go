package build

import "os"

// mallocTuning has glibc ask for huge pages, which takes a fifth off cudafe++ and ptxas where
// the kernel gives them only on request. cicc has an allocator of its own, and gains nothing.
func mallocTuning() []string {
	if os.Getenv("GLIBC_TUNABLES") != "" {
		return nil
	}
	return []string{"GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=4194304"}
}
