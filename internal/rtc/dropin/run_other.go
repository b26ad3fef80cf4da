//go:build !linux

package dropin

import "errors"

// Run needs Linux's loader.
func (s *Session) Run([]string) (int, error) { return 0, errors.New("rtc --exec works only on Linux") }
