package fatbin

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
)

const (
	// inFlightBytes bounds the unpacked images of all calls of Each together. A larger image runs alone.
	inFlightBytes = 128 << 20
	pooledBytes   = 16 << 20
	maxWorkers    = inFlightBytes / pooledBytes
)

var (
	inFlight     = semaphore.NewWeighted(inFlightBytes)
	imageBuffers = sync.Pool{New: func() any { return new([pooledBytes]byte) }}
)

// Each unpacks the images on several cores, in bounded memory, and calls visit with the index and
// the bytes of each. The bytes are valid until visit returns. The first error ends the work.
func Each(ctx context.Context, images []*Image, visit func(index int, data []byte) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for range min(len(images), runtime.GOMAXPROCS(0), maxWorkers) {
		group.Go(func() error {
			for index := int(taken.Add(1)) - 1; index < len(images); index = int(taken.Add(1)) - 1 {
				if err := visitImage(ctx, images[index], func(data []byte) error { return visit(index, data) }); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func visitImage(ctx context.Context, image *Image, visit func(data []byte) error) error {
	weight := min(max(image.Size, pooledBytes), inFlightBytes)
	if err := inFlight.Acquire(ctx, weight); err != nil {
		return err
	}
	defer inFlight.Release(weight)
	buffer := imageBuffers.Get().(*[pooledBytes]byte)
	defer imageBuffers.Put(buffer)
	data, err := image.Data(buffer[:])
	if err != nil {
		return err
	}
	return visit(data)
}
