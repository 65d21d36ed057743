package acl

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"shoal/internal/base/secret"
)

// maxRules bounds a user's passwords, selectors, patterns and rules on commands, together.
const maxRules = 10_000

var (
	errNoSuchPassword = errors.New("The password you are trying to remove from the user does not exist")
	errBadHash        = errors.New("The password hash must be exactly 64 characters and contain only lowercase hexadecimal characters")
	errTooManyRules   = fmt.Errorf("A user can have at most %d rules", maxRules)
)

type digest = [sha256.Size]byte

func hashOf(password string) digest { return sha256.Sum256([]byte(password)) }

// Rules are a user's passwords and permissions at one moment. They never change.
type Rules struct {
	enabled, noPassword bool
	// skipSanitize is kept only to be shown: every payload is checked.
	skipSanitize bool
	passwords    []digest
	// The first selector is the one that rules outside parentheses change.
	selectors []Selector
}

// NoPassword reports whether any password will do.
func (r *Rules) NoPassword() bool { return r.noPassword }

// Selectors returns the user's own permissions, and then those in parentheses.
// The caller must not change them.
func (r *Rules) Selectors() []Selector { return r.selectors }

// Flags returns the words that say how the user logs in.
func (r *Rules) Flags() []string {
	flags := []string{"off"}
	if r.enabled {
		flags[0] = "on"
	}
	if r.noPassword {
		flags = append(flags, "nopass")
	}
	if r.skipSanitize {
		return append(flags, "skip-sanitize-payload")
	}
	return append(flags, "sanitize-payload")
}

// Hashes returns the SHA-256 of each password, in hexadecimal.
func (r *Rules) Hashes() []string {
	var hashes []string
	for _, d := range r.passwords {
		hashes = append(hashes, hex.EncodeToString(d[:]))
	}
	return hashes
}

// String returns the rules that make this user from a new one.
func (r *Rules) String() string {
	words := r.Flags()
	for _, hash := range r.Hashes() {
		words = append(words, "#"+hash)
	}
	words = append(words, r.selectors[0].String())
	for _, s := range r.selectors[1:] {
		words = append(words, "("+s.String()+")")
	}
	return strings.Join(words, " ")
}

// accepts takes a time that does not depend on how close the password is to any.
func (r *Rules) accepts(password []byte) bool {
	given, matches := sha256.Sum256(password), 0
	for _, d := range r.passwords {
		matches |= subtle.ConstantTimeCompare(d[:], given[:])
	}
	return r.enabled && (r.noPassword || matches == 1)
}

// passwordMarks start the rules that hold a password or its hash.
const passwordMarks = "><#!"

// RuleError is a rule that cannot be applied. Its text repeats no password.
type RuleError struct {
	rule  string
	cause error
	// at is the index of the rule's first word.
	at int
}

func (e *RuleError) Error() string {
	shown := e.rule
	if at := strings.IndexAny(shown, passwordMarks); at >= 0 {
		shown = shown[:at+1] + secret.Mask
	}
	if errors.Is(e.cause, errUnclosed) {
		return fmt.Sprintf("Unmatched parenthesis in acl selector starting at '%.128s'.", shown)
	}
	return fmt.Sprintf("Error in ACL SETUSER modifier '%.128s': %v", shown, e.cause)
}

var errUnclosed = errors.New("Unmatched parenthesis in selector definition")

// editor applies rules.
type editor struct {
	catalog *Catalog
	// allChannels is what a new selector starts with.
	allChannels bool
	// withdrawn, if set, tells the hashes that may be removed though they are not there.
	withdrawn func(hash string) bool
}

func (e editor) newSelector() Selector {
	return Selector{allChannels: e.allChannels, allDatabases: true}
}

func (e editor) newRules() *Rules { return &Rules{selectors: []Selector{e.newSelector()}} }

// edit returns what the words make of some rules. A selector may span several words.
func (e editor) edit(from *Rules, words []string) (*Rules, *RuleError) {
	r := *from
	r.passwords, r.selectors = slices.Clone(r.passwords), slices.Clone(r.selectors)
	r.selectors[0] = r.selectors[0].clone()
	for at := 0; at < len(words); {
		n := 1
		if strings.HasPrefix(words[at], "(") {
			if n += slices.IndexFunc(words[at:], func(w string) bool { return strings.HasSuffix(w, ")") }); n == 0 {
				return nil, &RuleError{words[at], errUnclosed, at}
			}
		}
		rule := strings.Join(words[at:at+n], " ")
		err := e.apply(&r, rule)
		if err == nil && r.size() > maxRules {
			err = errTooManyRules
		}
		if err != nil {
			return nil, &RuleError{rule, err, at}
		}
		at += n
	}
	return &r, nil
}

func (r *Rules) size() int {
	n := len(r.passwords)
	for i := range r.selectors {
		n += r.selectors[i].size()
	}
	return n
}

func (e editor) apply(r *Rules, rule string) error {
	switch lower := strings.ToLower(rule); {
	case rule == "":
	case lower == "on", lower == "off":
		r.enabled = lower == "on"
	case lower == "nopass", lower == "resetpass":
		r.noPassword, r.passwords = lower == "nopass", nil
	case lower == "sanitize-payload", lower == "skip-sanitize-payload":
		r.skipSanitize = lower != "sanitize-payload"
	case lower == "clearselectors":
		r.selectors = r.selectors[:1]
	case lower == "reset":
		*r = *e.newRules()
	case rule[0] == '>', rule[0] == '<':
		return e.setPassword(r, hashOf(rule[1:]), rule[0] == '>')
	case rule[0] == '#', rule[0] == '!':
		hash, err := hex.DecodeString(rule[1:])
		if err != nil || len(hash) != sha256.Size || rule != lower {
			return errBadHash
		}
		return e.setPassword(r, digest(hash), rule[0] == '#')
	case rule[0] == '(':
		return e.addSelector(r, rule[1:len(rule)-1])
	default:
		return r.selectors[0].apply(e.catalog, rule)
	}
	return nil
}

func (e editor) setPassword(r *Rules, d digest, valid bool) error {
	at := slices.Index(r.passwords, d)
	switch {
	case valid && at < 0:
		r.noPassword, r.passwords = false, append(r.passwords, d)
	case valid, at < 0 && e.withdrawn != nil && e.withdrawn(hex.EncodeToString(d[:])):
	case at < 0:
		return errNoSuchPassword
	default:
		r.passwords = slices.Delete(r.passwords, at, at+1)
	}
	return nil
}

func (e editor) addSelector(r *Rules, rules string) error {
	s := e.newSelector()
	for _, rule := range fields(rules) {
		// Read back from a file, such a rule would end the selector early.
		if strings.HasSuffix(rule, ")") {
			return errSyntax
		}
		if err := s.apply(e.catalog, rule); err != nil {
			return err
		}
		if s.size() > maxRules {
			return errTooManyRules
		}
	}
	r.selectors = append(r.selectors, s)
	return nil
}

// blanks separate rules. Other spaces of Unicode may be part of a name.
const blanks = " \t\r\n\v\f"

func fields(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(blanks, r) })
}
