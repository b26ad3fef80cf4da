package sched

func openPool(string) (pool, bool) { return nil, false }
