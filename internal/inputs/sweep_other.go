//go:build !(linux && (amd64 || arm64))

package inputs

func stampsHold(string, []File) bool { return false }
