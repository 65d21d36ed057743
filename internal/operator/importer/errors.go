package importer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"shoal/internal/wire/resp"
)

// fatalError ends the import. After any other error, a follower connects again.
type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

func fatalf(format string, args ...any) error { return fatalError{fmt.Errorf(format, args...)} }

func isFatal(err error) bool { return errors.As(err, new(fatalError)) }

// hasCode reports whether err holds a server's error reply with one of the codes.
func hasCode(err error, codes ...string) bool {
	var (
		reply   redis.Error
		refusal resp.ErrorReply
	)
	if errors.As(err, &reply) {
		refusal = resp.ErrorReply(reply.Error())
	} else if !errors.As(err, &refusal) {
		return false
	}
	code, _, _ := strings.Cut(string(refusal), " ")
	return slices.Contains(codes, code)
}
