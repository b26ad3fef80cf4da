package sched

import "io"

func listen(string, func()) io.Closer { return nil }

func ring(string) {}
