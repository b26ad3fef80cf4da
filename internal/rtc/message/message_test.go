package message

import (
	"bytes"
	"testing"
)

func FuzzRead(f *testing.F) {
	whole := Fields{{Key: Compile, Status: 6}, {Key: Log, Data: []byte("log\x00")}}.Encode()
	for size := range len(whole) + 1 {
		f.Add(whole[:size])
	}
	f.Add([]byte("\xff\xff\xff\xff\xff\xff\xff\x7f"))
	f.Fuzz(func(t *testing.T, data []byte) {
		fields, err := Read(bytes.NewReader(data))
		if err == nil && !bytes.HasPrefix(data, fields.Encode()) {
			t.Errorf("%q was read as %v", data, fields)
		}
		if err != nil && bytes.Equal(data, whole) {
			t.Error(err)
		}
	})
}
