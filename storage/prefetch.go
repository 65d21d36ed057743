package storage

import "shoal/internal/data/arena/index"

// PrefetchKeys is Keyspace.Prefetch for the keys of one command.
func (t *Tx) PrefetchKeys(keys [][]byte) {
	const most = 1024 // more would push the first out of the cache
	var places [32]Place
	for keys = keys[:min(len(keys), most)]; len(keys) > 0; {
		n := min(len(keys), len(places))
		for i, key := range keys[:n] {
			if t.only != nil && t.DB == 0 {
				places[i] = Place{t.only.id, index.HashOf(key), t.only}
			} else {
				places[i] = t.keyspace.Locate(t.DB, key)
			}
		}
		t.keyspace.Prefetch(places[:n])
		keys = keys[n:]
	}
}
