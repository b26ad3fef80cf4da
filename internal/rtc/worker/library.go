package worker

import (
	"encoding/binary"
	"fmt"
	"strings"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/kernkiln/kernkiln/internal/rtc/message"
)

// library is a loaded shared library whose functions all return a status.
type library struct{ handle uintptr }

func load(path string) (*library, error) {
	handle, err := open(path)
	if err != nil {
		return nil, err
	}
	nvrtc := &library{handle}
	if !nvrtc.has("nvrtcCompileProgram") {
		return nil, fmt.Errorf("%s is not NVRTC: it has no nvrtcCompileProgram", path)
	}
	return nvrtc, nil
}

func (l *library) has(function string) bool { return symbol(l.handle, function) != 0 }

//go:uintptrescapes
func (l *library) call(function string, args ...uintptr) int32 {
	status, _, _ := purego.SyscallN(symbol(l.handle, function), args...)
	return int32(status)
}

func cString(text string) *byte { return &append([]byte(text), 0)[0] }

// cStrings ends with a nil, so that it has a first element even when empty.
func cStrings(texts []string) **byte {
	pointers := make([]*byte, len(texts)+1)
	for i, text := range texts {
		pointers[i] = cString(text)
	}
	return &pointers[0]
}

// withNUL copies a C string and its terminator.
func withNUL(text *byte) []byte {
	size := 1
	for *(*byte)(unsafe.Add(unsafe.Pointer(text), size-1)) != 0 {
		size++
	}
	return append([]byte(nil), unsafe.Slice(text, size)...)
}

// program is an nvrtcProgram.
type program struct {
	*library
	self uintptr
}

func (l *library) create(request message.Fields) (*program, error) {
	var name *byte
	if request.Find(message.Name) != nil {
		name = cString(request.Text(message.Name))
	}
	names, texts := request.Texts(message.HeaderName), request.Texts(message.HeaderText)
	p := &program{library: l}
	status := l.call("nvrtcCreateProgram", uintptr(unsafe.Pointer(&p.self)),
		uintptr(unsafe.Pointer(cString(request.Text(message.Source)))), uintptr(unsafe.Pointer(name)),
		uintptr(len(names)), uintptr(unsafe.Pointer(cStrings(texts))), uintptr(unsafe.Pointer(cStrings(names))))
	if status != message.Success {
		return nil, fmt.Errorf("nvrtcCreateProgram refused the program with status %d", status)
	}
	return p, nil
}

func (p *program) destroy() { p.call("nvrtcDestroyProgram", uintptr(unsafe.Pointer(&p.self))) }

func (p *program) addExpression(expression string) int32 {
	return p.call("nvrtcAddNameExpression", p.self, uintptr(unsafe.Pointer(cString(expression))))
}

func (p *program) run(options []string) int32 {
	return p.call("nvrtcCompileProgram", p.self, uintptr(len(options)), uintptr(unsafe.Pointer(cStrings(options))))
}

func (p *program) output(key string) message.Field {
	var size uintptr
	field := message.Field{Key: key, Status: p.call("nvrtcGet"+key+"Size", p.self, uintptr(unsafe.Pointer(&size)))}
	if field.Status == message.Success && size > 0 {
		field.Data = make([]byte, size)
		field.Status = p.call("nvrtcGet"+key, p.self, uintptr(unsafe.Pointer(&field.Data[0])))
	}
	return field
}

func (p *program) lowered(key, expression string) message.Field {
	var name *byte
	status := p.call("nvrtcGetLoweredName", p.self, uintptr(unsafe.Pointer(cString(expression))), uintptr(unsafe.Pointer(&name)))
	if status != message.Success {
		return message.Field{Key: key, Status: status}
	}
	return message.Field{Key: key, Data: withNUL(name)}
}

// neverUsed is neither an expression nor an option of any release.
const neverUsed = "--kernkiln-end"

// compile returns all that the library can be asked about the compiled program.
func (l *library) compile(request message.Fields) (message.Fields, error) {
	if size := request.Bytes(message.PCHHeapSize); len(size) == 8 {
		l.sizePCHHeap(uintptr(binary.LittleEndian.Uint64(size)))
	}
	p, err := l.create(request)
	if err != nil {
		return nil, err
	}
	defer p.destroy()
	expressions := request.Texts(message.Expression)
	for _, expression := range expressions {
		if status := p.addExpression(expression); status != message.Success {
			return nil, fmt.Errorf("nvrtcAddNameExpression refused %q with status %d", expression, status)
		}
	}
	reply := message.Fields{{Key: message.Compile, Status: p.run(request.Texts(message.Option))}}
	for _, key := range message.Outputs {
		if l.has("nvrtcGet" + key) {
			reply = append(reply, p.output(key))
		}
	}
	if l.has("nvrtcGetPCHCreateStatus") {
		var size uint64
		status := l.call("nvrtcGetPCHHeapSizeRequired", p.self, uintptr(unsafe.Pointer(&size)))
		reply = append(reply,
			message.Field{Key: message.PCHHeapRequired, Status: status, Data: binary.LittleEndian.AppendUint64(nil, size)},
			message.Field{Key: message.PCHCreateStatus, Status: l.call("nvrtcGetPCHCreateStatus", p.self)})
	}
	for _, expression := range expressions {
		reply = append(reply, p.lowered(message.Lowered+expression, expression))
	}
	return append(reply,
		p.lowered(message.UnknownExpression, neverUsed),
		message.Field{Key: message.LateExpression, Status: p.addExpression(neverUsed)}), nil
}

// sizePCHHeap leaves a heap of the right size alone, because a new one voids every precompiled header.
func (l *library) sizePCHHeap(wanted uintptr) {
	var size uintptr
	if l.has("nvrtcGetPCHHeapSize") && l.call("nvrtcGetPCHHeapSize", uintptr(unsafe.Pointer(&size))) == message.Success && size != wanted {
		l.call("nvrtcSetPCHHeapSize", wanted)
	}
}

// describe returns the library's version and those of the probes that it
// accepts. NVRTC names the first option that it rejects and compiles nothing,
// so a probe is accepted when the complaint is about the option after it.
func (l *library) describe(probes []string) (message.Fields, error) {
	var major, minor int32
	l.call("nvrtcVersion", uintptr(unsafe.Pointer(&major)), uintptr(unsafe.Pointer(&minor)))
	var reply message.Fields
	reply.Add(message.Version, fmt.Sprintf("%d.%d", major, minor))
	for _, probe := range probes {
		p, err := l.create(nil)
		if err != nil {
			return nil, err
		}
		p.run(append(strings.Fields(probe), neverUsed))
		if strings.Contains(string(p.output(message.Log).Data), neverUsed) {
			reply.Add(message.Probe, probe)
		}
		p.destroy()
	}
	return reply, nil
}
