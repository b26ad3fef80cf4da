// Package occupancy works out how many blocks of a kernel one multiprocessor runs at once.
package occupancy

import "math"

// Device is the limits of one multiprocessor.
type Device struct {
	Threads, Blocks int64
	// Shared is all the shared memory, and SharedPerBlock the most that one block can opt in to.
	Shared, SharedPerBlock int64
	RegistersPerBlock      int64
	// Barriers is 0 where they never limit.
	Barriers int64
}

const kib = 1024

// Devices has a row for each architecture number.
var Devices = map[int]Device{
	50:  {2048, 32, 64 * kib, 48 * kib, 64 * kib, 0},
	52:  {2048, 32, 96 * kib, 48 * kib, 64 * kib, 0},
	53:  {2048, 32, 64 * kib, 48 * kib, 32 * kib, 0},
	60:  {2048, 32, 64 * kib, 48 * kib, 64 * kib, 0},
	61:  {2048, 32, 96 * kib, 48 * kib, 64 * kib, 0},
	62:  {2048, 32, 64 * kib, 48 * kib, 32 * kib, 0},
	70:  {2048, 32, 96 * kib, 96 * kib, 64 * kib, 0},
	72:  {2048, 32, 96 * kib, 96 * kib, 64 * kib, 0},
	75:  {1024, 16, 64 * kib, 64 * kib, 64 * kib, 0},
	80:  {2048, 32, 164 * kib, 163 * kib, 64 * kib, 0},
	86:  {1536, 16, 100 * kib, 99 * kib, 64 * kib, 0},
	87:  {1536, 16, 164 * kib, 163 * kib, 64 * kib, 0},
	88:  {1536, 16, 100 * kib, 99 * kib, 64 * kib, 0},
	89:  {1536, 24, 100 * kib, 99 * kib, 64 * kib, 0},
	90:  {2048, 32, 228 * kib, 227 * kib, 64 * kib, 64},
	100: {2048, 32, 228 * kib, 227 * kib, 64 * kib, 64},
	101: {1536, 24, 228 * kib, 227 * kib, 64 * kib, 24},
	103: {2048, 32, 228 * kib, 227 * kib, 64 * kib, 64},
	110: {1536, 24, 228 * kib, 227 * kib, 64 * kib, 24},
	120: {1536, 24, 100 * kib, 99 * kib, 64 * kib, 24},
	121: {1536, 24, 100 * kib, 99 * kib, 64 * kib, 24},
}

// MaxBlockSize is the most threads that a block can have.
const MaxBlockSize = 1024

// Launch is what one block asks for. Shared is its static and dynamic bytes together.
type Launch struct {
	Threads, Registers, Shared, Barriers int64
}

// Result is how full a multiprocessor gets.
type Result struct {
	// Blocks is 0 for a launch that would fail.
	Blocks int64
	// Percent is the share of the multiprocessor's warps that are in use, to one decimal.
	Percent float64
	// Limit is the resource that allows no further block. Of several that tie
	// it is the first of warps, blocks, registers, shared and barriers.
	Limit string
}

const (
	warpSize          = 32
	registerFile      = 64 * kib
	registerUnit      = 256
	registerPartition = 4
	unlimited         = math.MaxInt64
)

// Of gives the occupancy of a launch with the largest shared memory carve-out.
// It reports false for an architecture with no row in Devices.
func Of(arch int, launch Launch) (Result, bool) {
	device, ok := Devices[arch]
	if !ok || launch.Threads < 1 {
		return Result{}, false
	}
	warps := roundUp(launch.Threads, warpSize) / warpSize
	result := Result{Blocks: device.Threads / warpSize / warps, Limit: "warps"}
	if launch.Threads > MaxBlockSize {
		result.Blocks = 0
	}
	limit := func(resource string, blocks int64) {
		if blocks < result.Blocks {
			result.Blocks, result.Limit = blocks, resource
		}
	}
	limit("blocks", device.Blocks)
	limit("registers", device.blocksByRegisters(arch, warps, launch.Registers))
	limit("shared", device.blocksByShared(arch, launch.Shared))
	if device.Barriers > 0 && launch.Barriers > 0 {
		limit("barriers", device.Barriers/launch.Barriers)
	}
	result.Percent = math.Round(1000*float64(result.Blocks*warps*warpSize)/float64(device.Threads)) / 10
	return result, true
}

func (d Device) blocksByRegisters(arch int, warps, registers int64) int64 {
	perWarp := roundUp(registers*warpSize, registerUnit)
	if perWarp <= 0 {
		return unlimited
	}
	if perWarp*roundUp(warps, registerPartition) > d.RegistersPerBlock {
		return 0
	}
	partitions := int64(registerPartition)
	if arch == 60 { // it has two, but launches only what would fit in the four of its siblings
		partitions = 2
	}
	return registerFile / partitions / perWarp * partitions / warps
}

func (d Device) blocksByShared(arch int, shared int64) int64 {
	reserved, unit := int64(0), int64(256)
	if arch >= 80 {
		reserved, unit = kib, 128
	}
	switch perBlock := roundUp(shared+reserved, unit); {
	case perBlock <= 0:
		return unlimited
	case perBlock > d.SharedPerBlock+reserved:
		return 0
	default:
		return d.Shared / perBlock
	}
}

func roundUp(n, unit int64) int64 { return (n + unit - 1) / unit * unit }
