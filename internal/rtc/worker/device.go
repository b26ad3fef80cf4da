package worker

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/kernkiln/kernkiln/internal/rtc/message"
)

// CUdevice_attribute values, from cuda.h.
const (
	computeCapabilityMajor = 75
	computeCapabilityMinor = 76
)

// firstDevice asks the driver for the architecture of the first visible GPU.
func firstDevice() (message.Fields, error) {
	handle, err := open(driverLibrary)
	if err != nil {
		return nil, errors.New("there is no NVIDIA driver here")
	}
	driver := &library{handle}
	var device, major, minor int32
	if driver.call("cuInit", 0) != 0 ||
		driver.call("cuDeviceGet", uintptr(unsafe.Pointer(&device)), 0) != 0 ||
		driver.call("cuDeviceGetAttribute", uintptr(unsafe.Pointer(&major)), computeCapabilityMajor, uintptr(device)) != 0 ||
		driver.call("cuDeviceGetAttribute", uintptr(unsafe.Pointer(&minor)), computeCapabilityMinor, uintptr(device)) != 0 {
		return nil, errors.New("the driver sees no GPU here")
	}
	var reply message.Fields
	reply.Add(message.Device, fmt.Sprintf("sm_%d%d", major, minor))
	return reply, nil
}
