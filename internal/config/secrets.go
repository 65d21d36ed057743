package config

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"shoal/internal/base/secret"
)

// secretText is a password or a key. It is shown only to one who asks for it by name.
func secretText(field func(*Settings) *string) value {
	v := text(field, "text")
	v.secret = true
	return v
}

// Conceals reports whether an argument of CONFIG SET must not be shown, given the
// pairs up to and with it. An unknown name may be a mistyped one, or a password's second word.
func Conceals(pairs [][]byte) bool {
	last := len(pairs) - 1
	s := lookup(string(pairs[last&^1]))
	return s == nil || last%2 == 1 && s.value.secret
}

var nameLike = regexp.MustCompile(`^[\w.-]*`)

// shownName returns what an error may repeat of a name that no setting has. A
// value may have run into it, as in requirepass=x.
func shownName(name string) (shown string, whole bool) {
	shown = nameLike.FindString(name)
	for known, s := range byName() {
		if at := strings.Index(strings.ToLower(shown), known); at >= 0 && s.value.secret {
			shown = shown[:at+len(known)]
		}
	}
	return shown, shown == name
}

func unknownSetting(d directive, inFile bool) error {
	shown, whole := shownName(d.name)
	switch {
	case shown == "", inFile && whole && len(d.words) == 0:
		return fmt.Errorf("%s: this is not a setting's name followed by its value; it is not shown, since it may be a password", d.origin)
	case !whole:
		return fmt.Errorf("%s: unknown setting that starts with %.60q; write the name, a space and the value", d.origin, shown)
	}
	return fmt.Errorf("%s: unknown setting %.60q", d.origin, shown)
}

func unknownOption(name string, afterSecret bool) error {
	if afterSecret {
		name = secret.Mask
	} else if shown, whole := shownName(name); !whole {
		name = shown + secret.Mask
	}
	return fmt.Errorf("Unknown option or number of arguments for CONFIG SET - '%s'", name)
}

// swallowedSecret finds a secret setting among the values of a list, where a lost
// line break or dash has put it. Some lists take any word, and would drop it in silence.
func swallowedSecret(words []string) *setting {
	for _, word := range words {
		name, _, _ := strings.Cut(strings.TrimLeft(word, "-–—"), "=")
		if s := lookup(name); s != nil && s.value.secret {
			return s
		}
	}
	return nil
}

// placeholder starts the passwords in the package's settings file.
const placeholder = "CHANGE-ME"

// BeyondLoopback reports whether bind has an address that another host may reach.
func (s *Settings) BeyondLoopback() bool {
	return slices.ContainsFunc(s.Bind, func(entry string) bool {
		entry = strings.TrimPrefix(entry, "-")
		ip, err := netip.ParseAddr(entry)
		return entry != "localhost" && (err != nil || !ip.IsLoopback())
	})
}

func refusePlaceholders(_, next *Settings) error {
	for _, s := range table() {
		if s.value.secret && strings.HasPrefix(s.value.format(next), placeholder) && next.BeyondLoopback() {
			return fmt.Errorf("%s is still the example's %s, and bind lets other hosts in; choose one of your own, such as the output of \"openssl rand -hex 32\"", s.name, placeholder)
		}
	}
	return nil
}

// Guards returns the names of the settings in force that keep strangers out.
func (s *Settings) Guards() (names []string) {
	for name, on := range map[string]bool{
		"requirepass": s.RequirePass != "", "aclfile": s.ACLFile != "", "user": len(s.Users) > 0,
		"cluster-secret": s.ClusterSecret != "", "tls-port": s.TLSPort != 0,
	} {
		if on {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
