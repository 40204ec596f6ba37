package relay

import (
	"maps"
	"slices"
	"sync"
)

// workingSet holds the ids of the jobs being worked.
type workingSet struct {
	mu  sync.Mutex
	ids map[int64]struct{}
}

func (w *workingSet) add(id int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ids == nil {
		w.ids = map[int64]struct{}{}
	}
	w.ids[id] = struct{}{}
}

func (w *workingSet) remove(id int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.ids, id)
}

func (w *workingSet) list() []int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Keys(w.ids))
}
