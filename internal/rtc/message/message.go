// Package message is the one message format of run-time compiling: between the
// drop-in library and kernkiln, between kernkiln and its workers, and in the cache.
//
// A message is a 64-bit length and that many bytes of fields. A field is a
// NUL-terminated key, a 32-bit status, a 64-bit length and that many bytes.
// Numbers are little-endian. dropin/library/forward.c reads and writes the same.
package message

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// WorkerVariable makes a process a worker, for the library that it names.
const WorkerVariable = "KERNKILN_RTC_WORKER"

// EndOfPrinted is the line on a worker's standard error that ends each request.
const EndOfPrinted = "\x00"

// Keys of a request. Those that repeat keep their order.
const (
	Source      = "source"
	Name        = "name"
	HeaderName  = "header-name"
	HeaderText  = "header-text"
	Expression  = "expression"
	Option      = "option"
	Dir         = "dir"
	Library     = "library"
	Variable    = "variable"
	PCHHeapSize = "pch-heap-size"
	// Probe asks whether the library knows an option; Device asks for the first GPU's architecture.
	Probe  = "probe"
	Device = "device"
)

// Keys of a reply: what each of NVRTC's functions answers after the compile.
const (
	Compile         = "Compile"
	Log             = "ProgramLog"
	PTX             = "PTX"
	Cubin           = "CUBIN"
	LTOIR           = "LTOIR"
	NVVM            = "NVVM"
	OptiXIR         = "OptiXIR"
	TileIR          = "TileIR"
	PCHCreateStatus = "PCHCreateStatus"
	PCHHeapRequired = "PCHHeapSizeRequired"
	// LateExpression answers a name expression that is added after the compile.
	LateExpression = "AddNameExpression"
	// Lowered is followed by an expression; UnknownExpression answers all others.
	Lowered           = "="
	UnknownExpression = "LoweredName"
	Version           = "Version"
	// Failure says why a worker could not answer.
	Failure = "failure"
)

// Outputs are the keys of everything that has an nvrtcGet…Size and an nvrtcGet… function.
var Outputs = []string{Log, PTX, Cubin, LTOIR, NVVM, OptiXIR, TileIR}

// Statuses of NVRTC that kernkiln acts on or gives itself.
const (
	Success       = 0
	InvalidOption = 5
	InternalError = 11
)

// MaxSize is the largest message, far above any program that NVRTC can compile.
const MaxSize = 2 << 30

// Field is one named value, with the nvrtcResult that came with it.
type Field struct {
	Key    string
	Status int32
	Data   []byte
}

// Fields are one message.
type Fields []Field

// Add appends one field for each text.
func (m *Fields) Add(key string, texts ...string) {
	for _, text := range texts {
		*m = append(*m, Field{Key: key, Data: []byte(text)})
	}
}

// Find returns the first field with the key, or nil.
func (m Fields) Find(key string) *Field {
	for i := range m {
		if m[i].Key == key {
			return &m[i]
		}
	}
	return nil
}

// Bytes returns the data of the first field with the key, or nil.
func (m Fields) Bytes(key string) []byte {
	if field := m.Find(key); field != nil {
		return field.Data
	}
	return nil
}

// Text returns the first field with the key, without the NULs that end C's strings.
func (m Fields) Text(key string) string { return string(bytes.TrimRight(m.Bytes(key), "\x00")) }

// Texts returns every field with the key.
func (m Fields) Texts(key string) []string {
	var texts []string
	for _, field := range m {
		if field.Key == key {
			texts = append(texts, string(field.Data))
		}
	}
	return texts
}

// Encode returns the message as it travels.
func (m Fields) Encode() []byte {
	size := 0
	for _, field := range m {
		size += len(field.Key) + 1 + fieldHeader + len(field.Data)
	}
	out := binary.LittleEndian.AppendUint64(make([]byte, 0, 8+size), uint64(size))
	for _, field := range m {
		out = append(append(out, field.Key...), 0)
		out = binary.LittleEndian.AppendUint32(out, uint32(field.Status))
		out = binary.LittleEndian.AppendUint64(out, uint64(len(field.Data)))
		out = append(out, field.Data...)
	}
	return out
}

const fieldHeader = 4 + 8

var errMalformed = errors.New("malformed message")

// Read reads one message. It returns io.EOF when none has begun.
func Read(r io.Reader) (Fields, error) {
	var size uint64
	if err := binary.Read(r, binary.LittleEndian, &size); err != nil {
		return nil, err
	}
	if size > MaxSize {
		return nil, fmt.Errorf("a message of %d bytes is over the limit of %d", size, uint64(MaxSize))
	}
	body, err := io.ReadAll(io.LimitReader(r, int64(size)))
	if err != nil {
		return nil, err
	}
	if uint64(len(body)) < size {
		return nil, io.ErrUnexpectedEOF
	}
	var m Fields
	for len(body) > 0 {
		key, rest, _ := bytes.Cut(body, []byte{0})
		if len(rest) < fieldHeader {
			return nil, errMalformed
		}
		status, length := binary.LittleEndian.Uint32(rest), binary.LittleEndian.Uint64(rest[4:])
		if rest = rest[fieldHeader:]; length > uint64(len(rest)) {
			return nil, errMalformed
		}
		m = append(m, Field{string(key), int32(status), rest[:length:length]})
		body = rest[length:]
	}
	return m, nil
}
