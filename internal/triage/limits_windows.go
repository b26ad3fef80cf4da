package triage

func forbidCoreDumps() {}

func addressSpace() int64 { return maxBytes }
