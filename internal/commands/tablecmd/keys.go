package tablecmd

import (
	"shoal/internal/engine"
	"shoal/internal/wire/resp"
)

// keyRange is the first key, last key and step that older clients route by.
type keyRange struct {
	first, last, step int
	// partial means that the range misses some keys, so a client must ask.
	partial bool
}

// rangeOf joins the key specifications that are fixed and adjacent.
func rangeOf(specs []engine.KeySpec) (r keyRange) {
	for _, k := range specs {
		fixed, step := k.Index > 0 && k.Keyword == "" && !k.Counted, max(1, k.Step)
		if !fixed || len(specs) > 1 && step != 1 || r.first > 0 && k.Index != r.last+1 {
			r.partial = true
			continue
		}
		if r.first == 0 {
			r.first, r.step = k.Index, step
		}
		if r.last = k.Last; k.Last >= 0 {
			r.last += k.Index
		}
		r.partial = r.partial || k.Access&engine.Incomplete != 0
	}
	return r
}

func writeKeySpec(w *resp.Writer, k engine.KeySpec) {
	w.Map(3)
	w.BulkString("flags")
	writeStatuses(w, accessNames(k.Access))

	unknown := k.Keyword == "" && k.Index == 0
	w.BulkString("begin_search")
	switch {
	case unknown:
		startMethod(w, "unknown", 0)
	case k.Keyword == "":
		startMethod(w, "index", 1)
		w.Field("index").Count(k.Index)
	default:
		startMethod(w, "keyword", 2)
		w.Field("keyword").BulkString(k.Keyword)
		w.Field("startfrom").Count(k.Index)
	}

	w.BulkString("find_keys")
	switch {
	case unknown:
		startMethod(w, "unknown", 0)
	case k.Counted:
		startMethod(w, "keynum", 3)
		w.Field("keynumidx").Count(0)
		w.Field("firstkey").Count(1)
		w.Field("keystep").Count(max(1, k.Step))
	default:
		startMethod(w, "range", 3)
		w.Field("lastkey").Count(k.Last)
		w.Field("keystep").Count(max(1, k.Step))
		w.Field("limit").Count(k.Limit)
	}
}

// startMethod names a way to search, and announces its fields.
func startMethod(w *resp.Writer, name string, fields int) {
	w.Map(2)
	w.Field("type").BulkString(name)
	w.Field("spec").Map(fields)
}
