//go:build !linux && !windows

package machine

// Tree is not known here.
func Tree(int) []Process { return nil }
