package engine

import "shoal/slots"

// Spec declares a command. Routing, locking, COMMAND and the reference page all
// derive from it.
type Spec struct {
	// Name is in capitals. A subcommand's is its own word alone.
	Name string
	// Arity counts the arguments with the name. A negative one is a minimum.
	Arity int
	Flags Flags
	// Keys says where the keys are.
	Keys []KeySpec
	// FindKeys replaces Keys for routing where they cannot say it exactly. It
	// appends the keys of args to dst.
	FindKeys func(dst, args [][]byte) [][]byte
	// AccessOf, if set, says what a request does to a key that has VariableFlags.
	AccessOf func(args [][]byte) Access
	// Channels, if set, returns the channels that a request publishes or subscribes
	// to, and whether they are patterns.
	Channels func(args [][]byte) (names [][]byte, patterns bool)
	// Databases, if set, returns the arguments that name databases.
	Databases func(args [][]byte) [][]byte
	// Secret, if set, reports whether argument i must not be shown: see Redact. It
	// may be given a request of the wrong arity.
	Secret func(args [][]byte, i int) bool
	// Slot, if set, finds the slot of a request that names one in place of keys.
	// It reports false for a malformed request, which Run must then refuse.
	Slot func(args [][]byte) (slots.Slot, bool)
	// Member, if not 0, is the argument that names a member of the first key's
	// collection, so that it can be prefetched.
	Member int
	// SkipsValues, if set, reports whether a request reads no value, so that none is fetched from
	// disk for it. Run must then look at its keys with Stat, or be OffLoop.
	SkipsValues func(args [][]byte) bool
	// Refine, if set, returns the flags of one request, given the declared ones.
	Refine func(args [][]byte, declared Flags) Flags
	Group  Group
	// Categories are the ACL categories that Flags and Group do not imply.
	Categories Categories
	// Tips are hints for clients, such as "request_policy:all_shards".
	Tips    []string
	Summary string
	// Difference tells users how the command differs from Redis's, if it does.
	Difference string

	// Run writes one reply, or returns an error in its place. It should change
	// nothing before it returns an error.
	Run func(*Call) error
	// Split runs the command when its keys are on several shards, or it uses them all,
	// and replies as Run does. Without one, Gather does.
	Split func(*Call, *Steps) error
	// Subcommands are chosen by the second argument. Run may then be nil.
	Subcommands []*Spec
	// Batch, if set, replaces Run inside a transaction.
	Batch *Batch

	fullName string
	// called is the name that finds it, and disguised says that this is not Name.
	called    string
	disguised bool
	parent    *Spec
	id        int // in the catalog for ACL rules
	// brief means that it is not always timed: see isBrief.
	brief bool
	// groups means that it may join a group: see mayGroup.
	groups bool
	// firstKey is the index of a key that is always there, or 0, and onlyKey
	// says that there is never another.
	firstKey int
	onlyKey  bool
}

// FullName is the name in errors and in COMMAND, such as "get" or "config|set".
func (s *Spec) FullName() string { return s.fullName }

// Parent returns the command of a subcommand.
func (s *Spec) Parent() *Spec { return s.parent }

// Takes reports whether n arguments, with the name, fit the arity.
func (s *Spec) Takes(n int) bool { return n == s.Arity || s.Arity < 0 && n >= -s.Arity }

// FlagsOf returns the flags under which a request is admitted and run.
func (s *Spec) FlagsOf(args [][]byte) Flags {
	if s.Refine != nil {
		return s.Refine(args, s.Flags)
	}
	return s.Flags
}

// When returns a Refine that adds flags to the requests for which applies is true.
func When(applies func(args [][]byte) bool, more Flags) func([][]byte, Flags) Flags {
	return func(args [][]byte, declared Flags) Flags {
		if applies(args) {
			return declared | more
		}
		return declared
	}
}

// Batch runs, as one, the neighbours in a transaction that share it. Such a
// transaction may not also use keys, so Run is called with no slot locked.
type Batch struct {
	// Run writes one reply for each request.
	Run func(c *Call, requests [][][]byte)
}

// Flags describe a command. The first kind are Redis's.
type Flags uint64

// Redis's flags.
const (
	Write Flags = 1 << iota
	ReadOnly
	DenyOOM
	Admin
	PubSub
	NoScript
	Blocking
	// Loading commands run while the data is being loaded.
	Loading
	// Stale commands run on a replica that has lost its master.
	Stale
	SkipMonitor
	SkipSlowlog
	// Asking commands behave as if ASKING came before them.
	Asking
	Fast
	NoAuth
	NoAsyncLoading
	NoMulti
	AllowBusy
	// MayWrite is for a command that Redis calls read-only but that can change
	// a key. It waits and is logged as a write is.
	MayWrite

	// OffLoop commands run on a goroutine of their own, with their slots locked,
	// and so may wait.
	OffLoop
	// TriesLoop lets an OffLoop command that is mostly quick begin on its loop: see Call.OnLoop.
	TriesLoop
	// WholeKeyspace commands run off the loop with every slot locked.
	WholeKeyspace
	// Roaming commands hold no slot and use the roaming methods of the Tx.
	Roaming
	// MovesKeys commands run in a slot that is migrating, wherever the keys are.
	MovesKeys
	// Immediate commands are not queued by MULTI.
	Immediate
	// Bookkeeping commands change only what WATCH disregards, such as a stream's
	// consumer groups, unless they create the key.
	Bookkeeping
	// Script commands run other commands, as scripts do: see Call.CallFromScript.
	Script
	// Amends commands change the catalog and no key: see Call.Amend.
	Amends
	// Selects is for the command that changes the client's database.
	Selects
	// CrossesDatabases commands write to a database other than the selected one.
	CrossesDatabases
	// AllDatabases commands work on every database, and a user must be allowed all.
	AllDatabases
	// Recent writes leave, in the log or in a value, what a release before
	// topology.LevelDatabases cannot read. A cluster commits that level first.
	Recent
	// Replays is for the command that runs another server's log across the shards: see Call.ReplayAcross.
	Replays
)

// Group is a family of commands, named as in COMMAND DOCS.
type Group string

// The groups.
const (
	Generic      Group = "generic"
	Strings      Group = "string"
	Lists        Group = "list"
	Sets         Group = "set"
	SortedSets   Group = "sorted-set"
	Hashes       Group = "hash"
	Streams      Group = "stream"
	Bitmaps      Group = "bitmap"
	HyperLogLogs Group = "hyperloglog"
	Geo          Group = "geo"
	Connection   Group = "connection"
	Server       Group = "server"
	Cluster      Group = "cluster"
	Transactions Group = "transactions"
	Scripting    Group = "scripting"
	Messaging    Group = "pubsub"
)

// Categories are ACL categories. A command's flags imply @read, @write, @admin,
// @fast, @slow and @blocking. Its group implies the category of a data type,
// @connection, @transaction or @scripting.
type Categories uint8

// The categories that must be declared.
const (
	KeyspaceCategory Categories = 1 << iota
	DangerousCategory
	// AdminCategory is for a command in @admin that lacks the Admin flag.
	AdminCategory
	ConnectionCategory
	// CollectionCategories are @list, @set and @sortedset.
	CollectionCategories
)
