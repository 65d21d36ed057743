package rdb

import (
	"bytes"
	"errors"
	"fmt"

	"shoal/internal/data/datatype"
	"shoal/internal/script/catalog"
	"shoal/internal/wire/rdbwire"
)

// A script is an auxiliary field, which a server skips unless it knows the name.
const (
	auxLoadedScript    = "lua" // as Redis 4 to 6 wrote it
	auxEvictableScript = "shoal-eval"
)

func writeAux(out *rdbwire.Encoder, name, text string) {
	out.Byte(byte(opAux))
	out.String([]byte(name))
	out.String([]byte(text))
}

func writeCatalog(out *rdbwire.Encoder, contents catalog.Contents) {
	for _, s := range contents.Scripts {
		if s.Kind == catalog.Loaded {
			writeAux(out, auxLoadedScript, s.Source)
		} else {
			writeAux(out, auxEvictableScript, s.Source)
		}
	}
	for _, l := range contents.Libraries {
		out.Byte(byte(opFunction))
		out.String([]byte(l.Code))
	}
}

func (in *input) library() *catalog.Library {
	code := in.String()
	l, err := catalog.ParseLibrary(string(code))
	if header, _, _ := bytes.Cut(code, []byte("\n")); errors.Is(err, catalog.ErrEngine) {
		in.Fail(datatype.Unsupported("the engine of the function library %.80q", header))
	} else if err != nil {
		in.Fail(fmt.Errorf("the function library %.80q: %w", header, err))
	}
	return l
}

// LibrariesPayload returns what FUNCTION DUMP does.
func LibrariesPayload(libraries []*catalog.Library) []byte {
	var buf bytes.Buffer
	out := rdbwire.NewEncoder(&buf, nil)
	writeCatalog(out, catalog.Contents{Libraries: libraries})
	finishPayload(out, datatype.Common)
	return buf.Bytes()
}

// ReadLibraries returns the libraries in a payload of FUNCTION DUMP.
func ReadLibraries(payload []byte) (libraries []*catalog.Library, err error) {
	in, err := openPayload(payload)
	if err != nil {
		return nil, err
	}
	for in.Err() == nil && in.Offset() < int64(len(payload)-footerSize) {
		if code(in.Byte()) != opFunction {
			return nil, errors.New("given type is not a function")
		}
		libraries = append(libraries, in.library())
	}
	return libraries, in.Err()
}
