package relay

import (
	"encoding/binary"
	"io"
	"os"
	"time"
)

// The kinds of message.
const (
	query byte = iota
	offer
	accept
	reject
	file
	miss
)

// link carries messages: a kind, a length of 8 bytes, and that much data.
type link struct {
	*os.File
	patience time.Duration
}

func appendMessage(messages []byte, kind byte, data []byte) []byte {
	return append(binary.LittleEndian.AppendUint64(append(messages, kind), uint64(len(data))), data...)
}

func (l link) send(kind byte, data []byte) error { return l.sendAll(appendMessage(nil, kind, data)) }

// sendAll makes one write, since each may cost the reader a sleep and a waking.
func (l link) sendAll(messages []byte) error {
	_ = l.SetDeadline(time.Now().Add(l.patience)) // a socket always takes one
	_, err := l.Write(messages)
	return err
}

func (l link) receive() (kind byte, data []byte, err error) {
	_ = l.SetDeadline(time.Now().Add(l.patience)) // a socket always takes one
	var header [9]byte
	if _, err := io.ReadFull(l, header[:]); err != nil {
		return 0, nil, err
	}
	data = make([]byte, binary.LittleEndian.Uint64(header[1:]))
	_, err = io.ReadFull(l, data)
	return header[0], data, err
}
