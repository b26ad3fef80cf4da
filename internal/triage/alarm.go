package triage

import (
	"sync/atomic"
	"time"

	"github.com/kernkiln/kernkiln/internal/machine"
)

// alarm ends a stage that runs too long. It waits for one that is busy filling memory,
// because the symptom would otherwise depend on which limit a loaded machine reaches first.
type alarm struct {
	timer *time.Timer
	// pid is the running process, and overdue says that a stage has passed its limit.
	pid     atomic.Int64
	overdue atomic.Bool
}

func (a *alarm) start(limit time.Duration, waitsForMemory bool, ring func()) {
	a.timer = time.AfterFunc(limit, func() {
		a.overdue.Store(true)
		if waitsForMemory {
			a.waitWhileGrowing()
		}
		ring()
	})
}

// waitWhileGrowing allows a pause or a dip, which a table that is copied to a larger one makes.
func (a *alarm) waitWhileGrowing() {
	const (
		large, growth = 256 << 20, 16 << 20
		period        = 2 * time.Second
		mostPauses    = 2
		mostPeriods   = 60
	)
	var before int64
	for periods, pauses := 0, 0; periods < mostPeriods; periods++ {
		resident := machine.Resident(machine.Tree(int(a.pid.Load())))
		if pauses++; resident >= before+growth {
			pauses = 0
		}
		if resident < large || pauses > mostPauses {
			return
		}
		before = resident
		time.Sleep(period)
	}
}
