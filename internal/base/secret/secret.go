// Package secret finds the passwords in text that could not be parsed, such as a
// mistyped setting or an unknown command, so that the rest can be shown. It goes
// by what comes before them, and would rather hide too much. It imports nothing
// from the rest of Shoal.
package secret

import (
	"regexp"
	"strings"
)

// Mask stands for a secret, as it does in Redis.
const Mask = "(redacted)"

// marker is a word that secrets follow.
const marker = `(?:\b(?:auth2?|setuser|rename-command)|(?:master|primary)auth|pass(?:word)?|secret(?:-previous)?)`

var (
	announces = regexp.MustCompile(`(?i)^[\w-]*` + marker + `$`)
	// The two groups are what may be shown of a match.
	inText = []*regexp.Regexp{
		regexp.MustCompile(`(?s)(://|:)[^/].*(@)`),
		regexp.MustCompile(`(?is)(` + marker + `[=:'"\s\pZ]|(?:^|\s)>).+()`),
	}
)

// Hide replaces the secrets in one argument: the login of a URL, an ACL rule's
// password, and whatever follows a word such as AUTH or requirepass.
func Hide(text, mask string) string {
	for _, pattern := range inText {
		text = pattern.ReplaceAllString(text, "${1}"+mask+"${2}")
	}
	return text
}

// HideInCommand is Hide for a request. All that follows a secret is hidden too.
func HideInCommand(args []string) []string {
	return hideAll(args, Mask, func(string) bool { return false })
}

// HideInFlags is Hide for a command line, where a value ends at the next --flag.
func HideInFlags(args []string, mask string) []string {
	return hideAll(args, mask, func(arg string) bool { return strings.HasPrefix(arg, "--") })
}

func hideAll(args []string, mask string, startsAnew func(string) bool) []string {
	shown, hiding := make([]string, len(args)), false
	for i, arg := range args {
		if hiding && !startsAnew(arg) {
			shown[i] = mask
			continue
		}
		shown[i] = Hide(arg, mask)
		hiding = announces.MatchString(arg) || shown[i] != arg && !strings.Contains(shown[i], mask+"@")
	}
	return shown
}

// CutEcho drops the arguments that a server repeats in its error for an unknown
// command, which for AUTH are the password.
func CutEcho(reply string) string {
	shown, _, _ := strings.Cut(reply, ", with args beginning with")
	return shown
}
