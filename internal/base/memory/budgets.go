package memory

// Use is what a process has been told, and what it holds now, in bytes.
type Use struct {
	// MaxProcess and MaxMemory are the settings maxmemory-process and maxmemory, or 0.
	MaxProcess, MaxMemory int64
	// Arena is the resident size of the arena. Objects is what values keep on the Go
	// heap, with room for their garbage.
	Arena, Objects int64
	// Buffers is what the Go heap holds for neither keys, clients nor scripts: a
	// node's log, or a proxy's cache.
	Buffers int64
}

// Budgets divides a limit, in bytes. Data comes first, and what that leaves is
// shared: a third for clients, a sixth for scripts, and half for garbage and for
// the copies that a request makes on its way to the keyspace and the log.
type Budgets struct {
	Limit Limit
	// Usable is the limit without what the program and the kernel take.
	Usable int64
	// Keys is where writes are refused, or keys evicted. It stands in for maxmemory.
	Keys int64
	// Capacity is the most that keys can take where writes cannot be refused, as in a load.
	Capacity int64
	// Log bounds the writes that wait for a replica.
	Log int64
	// Clients bounds the buffers of all clients, and Scripts what all running scripts hold.
	Clients, Scripts int64
	// Heap is what the Go runtime should keep to. Buffers, clients and scripts lie in it.
	Heap int64
	// Short means that memory is nearly gone, however little of it the keys take.
	Short bool
	// Ample means that keys cannot reach their budget before the next review.
	Ample bool
}

const (
	// program is the code, the threads, and idleHeap.
	program  = 40 << 20
	idleHeap = 8 << 20
	// MaxScripts is the most that Budgets.Scripts can be.
	MaxScripts = 512 << 20
	// ample is more than writers can store between two reviews.
	ample = 4 << 30
)

// divide takes live to be the Go heap without its garbage.
func divide(limit Limit, use Use, live int64) Budgets {
	// The kernel's part is page tables and sockets.
	usable := max(limit.Bytes-program-limit.Bytes/32, Least/4)
	b := Budgets{Limit: limit, Usable: usable, Keys: usable / 4 * 3}
	if use.MaxMemory > 0 {
		b.Keys = min(use.MaxMemory, usable/8*7)
	}
	// A full node must still serve those who read and delete.
	least := usable / 16
	free := max(usable-use.Arena-use.Objects-use.Buffers, least)
	b.Clients, b.Scripts = free/3, min(free/6, MaxScripts)
	b.Capacity, b.Log = max(usable-use.Buffers, least), max(usable-use.Arena-use.Objects, least)/2
	// The runtime can pass its limit by what is allocated during a collection.
	b.Heap = max(usable-use.Arena-free/3, least) + idleHeap
	b.Short = use.Arena+max(use.Objects/2+use.Buffers, live-idleHeap) > usable-least/2
	b.Ample = !b.Short && b.Keys-use.Arena-use.Objects > ample
	return b
}
