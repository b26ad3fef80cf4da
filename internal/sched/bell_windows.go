package sched

func listen(string, func()) (stop func()) { return func() {} }

func ring(string) {}
