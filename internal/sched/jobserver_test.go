package sched

import "testing"

func TestNamedJobserver(t *testing.T) {
	for makeflags, want := range map[string]string{
		"ks -j4 --jobserver-fds=3,4 --jobserver-auth=5,6": "5,6",
		` -j4 --jobserver-auth=fifo:/my\ tmp/GMfifo1`:     "fifo:/my tmp/GMfifo1",
		` -- FLAGS=a\ --jobserver-auth=3,4`:               "",
	} {
		if got := namedJobserver(makeflags); got != want {
			t.Errorf("%s: got %q, want %q", makeflags, got, want)
		}
	}
}
