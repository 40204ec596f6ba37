package simulator

import "hash/maphash"

// table numbers strings from 1 and keeps a value for each. Where V has no pointers, neither has
// the table, so the garbage collector does not walk the millions of keys of a benchmark.
type table[V any] struct {
	seed   maphash.Seed
	ids    map[uint64]int
	text   []byte
	ends   []int
	values []V
}

func newTable[V any]() *table[V] {
	return &table[V]{seed: maphash.MakeSeed(), ids: map[uint64]int{}, ends: []int{0}, values: make([]V, 1)}
}

// find returns the name's id, or 0 and the slot where it belongs.
func (t *table[V]) find(name string) (id int, slot uint64) {
	for slot = maphash.String(t.seed, name); ; slot++ {
		if id = t.ids[slot]; id == 0 || string(t.text[t.ends[id-1]:t.ends[id]]) == name {
			return id, slot
		}
	}
}

func (t *table[V]) add(name string) int {
	id, slot := t.find(name)
	if id == 0 {
		id = len(t.ends)
		t.ids[slot] = id
		t.text = append(t.text, name...)
		t.ends = append(t.ends, len(t.text))
		t.values = append(t.values, *new(V))
	}
	return id
}

func (t *table[V]) name(id int) string { return string(t.text[t.ends[id-1]:t.ends[id]]) }
