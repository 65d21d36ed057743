package main

import (
	"strconv"
	"strings"

	"shoal/internal/base/secret"
)

// withoutSecrets hides the secrets of the arguments that an error repeats, whoever
// worded it. A secret that is a whole argument is left to the code that knows it
// for one, since a short one could be any word of the message.
func withoutSecrets(message string, args []string) string {
	for _, arg := range args {
		shown := secret.Hide(arg, secret.Mask)
		if len(arg) > 2 && strings.HasPrefix(arg, "-a") { // redis-cli's flag for a password
			message = strings.ReplaceAll(message, " in "+arg, " in -a")
		}
		if shown != arg {
			message = strings.NewReplacer(strconv.Quote(arg), strconv.Quote(shown), arg, shown).Replace(message)
		}
	}
	return message
}
