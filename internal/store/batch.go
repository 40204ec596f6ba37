package store

import (
	"runtime"
	"sync"
)

// Bounds on one statement, which keep it well inside the timeouts.
const (
	maxBatchItems = 1000
	maxBatchBytes = 8 << 20
)

// batcher is group commit: it flushes one batch at a time, and the next takes whatever came meanwhile.
type batcher[T any] struct {
	flush func([]T) // leaves each item's result in the item

	mu       sync.Mutex
	waiting  []*batch[T]
	flushing bool
}

type batch[T any] struct {
	items []T
	bytes int
	done  chan struct{}
}

// do returns when the item has been flushed.
func (b *batcher[T]) do(item T, bytes int) {
	b.mu.Lock()
	if n := len(b.waiting); n == 0 || len(b.waiting[n-1].items) >= maxBatchItems || b.waiting[n-1].bytes >= maxBatchBytes {
		b.waiting = append(b.waiting, &batch[T]{done: make(chan struct{})})
	}
	mine := b.waiting[len(b.waiting)-1]
	mine.items, mine.bytes = append(mine.items, item), mine.bytes+bytes
	if !b.flushing {
		b.flushing = true
		go b.drain()
	}
	b.mu.Unlock()
	<-mine.done
}

func (b *batcher[T]) drain() {
	runtime.Gosched() // workers wake in crowds, and the first of a crowd should not go alone
	for next := b.take(); next != nil; next = b.take() {
		b.flush(next.items)
		close(next.done)
	}
}

func (b *batcher[T]) take() *batch[T] {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.waiting) == 0 {
		b.flushing = false
		return nil
	}
	next := b.waiting[0]
	b.waiting[0], b.waiting = nil, b.waiting[1:]
	return next
}
