package rows

import (
	"math/bits"
	"sync"

	"github.com/apache/arrow/go/v15/arrow/memory"
)

// Reused is memory for records that is used again once they are released, so no text of theirs may be kept. It is not zeroed.
var Reused memory.Allocator = new(pools)

// pools has the free buffers of each power of two.
type pools [64]sync.Pool

func (p *pools) Allocate(size int) []byte {
	class := bits.Len(uint(max(size, 64) - 1))
	if free, ok := p[class].Get().(*[]byte); ok {
		return (*free)[:size]
	}
	return make([]byte, size, 1<<class)
}

func (p *pools) Reallocate(size int, old []byte) []byte {
	if size <= cap(old) {
		return old[:size]
	}
	buffer := p.Allocate(size)
	copy(buffer, old)
	p.Free(old)
	return buffer
}

func (p *pools) Free(buffer []byte) {
	if cap(buffer) > 0 {
		p[bits.Len(uint(cap(buffer)-1))].Put(&buffer)
	}
}
