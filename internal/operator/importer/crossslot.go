package importer

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"shoal/internal/wire/remote"
	"shoal/slots"
)

// A write that reads keys in other slots is worked out from the target's copy,
// which is just what the source held when it ran the write.

// fetch runs reads once the writes before them have taken effect.
func (b *batch) fetch(ctx context.Context, reads ...*step) error {
	if slices.ContainsFunc(reads, func(s *step) bool { return b.steps[s.slot] != nil }) {
		if err := b.flush(ctx); err != nil {
			return err
		}
	}
	return b.writer.run(ctx, reads)
}

func lost(key []byte) error {
	return fatalf("key %.100q is missing from the target: something else deletes or evicts keys there", key)
}

// copyKey carries over RENAME, RENAMENX or COPY, which the source sends only if it took effect.
func (b *batch) copyKey(ctx context.Context, name string, args [][]byte) error {
	from, to, db := args[1], args[2], b.database
	for i := 3; i+1 < len(args); i++ {
		if bytes.EqualFold(args[i], []byte("DB")) {
			var err error
			if db, err = b.databaseOf(ctx, args[i+1]); err != nil {
				return err
			}
		}
	}
	if slots.Of(from) == slots.Of(to) {
		b.add(to, remote.Args(args))
		return nil
	}
	read := onKey(b.database, "DUMP", string(from))
	read.add(b.database, request{"PEXPIRETIME", from})
	if err := b.fetch(ctx, read); err != nil {
		return err
	}
	if read.replies[0].IsNil() {
		return lost(from)
	}
	b.in(db, func() {
		b.overwrite(to, request{"RESTORE", to, max(read.replies[1].Int(), 0), read.replies[0].Text(), "REPLACE", "ABSTTL"})
	})
	if name != "COPY" {
		b.overwrite(from, request{"UNLINK", from})
	}
	return nil
}

func listEnd(word []byte) string {
	if bytes.EqualFold(word, []byte("LEFT")) {
		return "L"
	}
	return "R"
}

func (b *batch) moveElement(ctx context.Context, from, to []byte, fromEnd, toEnd string) error {
	if slots.Of(from) == slots.Of(to) {
		words := map[string]string{"L": "LEFT", "R": "RIGHT"}
		b.add(to, request{"LMOVE", from, to, words[fromEnd], words[toEnd]})
		return nil
	}
	index := -1
	if fromEnd == "L" {
		index = 0
	}
	read := onKey(b.database, "LINDEX", string(from), index)
	if err := b.fetch(ctx, read); err != nil {
		return err
	}
	if read.replies[0].IsNil() {
		return lost(from)
	}
	b.add(from, request{fromEnd + "POP", from})
	b.add(to, request{toEnd + "PUSH", to, read.replies[0].Text()})
	return nil
}

// storeKeys finds the keys of a command that stores what it works out from
// others. read is a part of args.
func storeKeys(name string, args [][]byte) (stored []byte, read [][]byte, ok bool) {
	switch name {
	case "SUNIONSTORE", "SINTERSTORE", "SDIFFSTORE", "PFMERGE":
		return args[1], args[2:], true
	case "ZRANGESTORE", "GEOSEARCHSTORE":
		return args[1], args[2:3], true
	case "BITOP":
		return args[2], args[3:], true
	case "ZUNIONSTORE", "ZINTERSTORE", "ZDIFFSTORE":
		read, _, ok = counted(args[2:], 1)
		return args[1], read, ok
	case "GEORADIUS", "GEORADIUSBYMEMBER":
		for i := 5; i+1 < len(args); i++ {
			if option := strings.ToUpper(string(args[i])); option == "STORE" || option == "STOREDIST" {
				i++
				stored, ok = args[i], true
			}
		}
		return stored, args[1:2], ok
	}
	return nil, nil, false
}

// borrowed returns the name of a key's passing copy in the slot of stored.
func borrowed(stored, key []byte) []byte {
	return slices.Concat([]byte(receiptKey(slots.Of(stored))+":"), key)
}

// store runs a command in the slot of stored, on copies of the keys in other slots.
func (b *batch) store(ctx context.Context, args [][]byte, stored []byte, read [][]byte) error {
	var foreign []string
	for i, key := range read {
		if slots.Of(key) != slots.Of(stored) {
			foreign, read[i] = append(foreign, string(key)), borrowed(stored, key)
		}
	}
	return b.withCopies(ctx, args, stored, foreign)
}

// withCopies runs a command between making and deleting copies of keys, all in one step.
func (b *batch) withCopies(ctx context.Context, args [][]byte, stored []byte, keys []string) error {
	slices.Sort(keys)
	keys = slices.Compact(keys)
	dumps := onEach(b.database, "DUMP", keys)
	if err := b.fetch(ctx, dumps...); err != nil {
		return err
	}
	unlink := request{"UNLINK"}
	for i, dump := range dumps {
		if payload := dump.replies[0]; !payload.IsNil() {
			name := borrowed(stored, []byte(keys[i]))
			b.add(stored, request{"RESTORE", name, 0, payload.Text(), "REPLACE"})
			unlink = append(unlink, name)
		}
	}
	b.add(stored, remote.Args(args))
	if len(unlink) == 1 {
		return nil
	}
	b.add(stored, unlink)
	return b.flush(ctx) // so that copies do not pile up in memory
}

// sort carries over SORT with STORE, whose BY and GET patterns name a key for each element.
func (b *batch) sort(ctx context.Context, args [][]byte) error {
	var (
		stored   []byte
		patterns []int
	)
	for i := 2; i+1 < len(args); i++ {
		switch strings.ToUpper(string(args[i])) {
		case "STORE":
			i++
			stored = args[i]
		case "BY", "GET":
			if i++; string(args[i]) != "#" {
				patterns = append(patterns, i)
			}
		}
	}
	if stored == nil {
		return malformed("SORT")
	}
	if len(patterns) == 0 {
		return b.store(ctx, args, stored, args[1:2])
	}
	elements := onKey(b.database, "SORT_RO", string(args[1]), "ALPHA")
	if err := b.fetch(ctx, elements); err != nil {
		return err
	}
	keys := []string{string(args[1])}
	for _, i := range patterns {
		if before, after, varies := strings.Cut(string(args[i]), "*"); varies {
			if arrow := strings.Index(after, "->"); arrow >= 0 && arrow+2 < len(after) {
				after = after[:arrow] // the rest names a field
			}
			for _, element := range elements.replies[0].List() {
				keys = append(keys, before+element.Text()+after)
			}
		}
		args[i] = borrowed(stored, args[i])
	}
	args[1] = borrowed(stored, args[1])
	return b.withCopies(ctx, args, stored, keys)
}
