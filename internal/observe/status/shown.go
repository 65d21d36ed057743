package status

import (
	"fmt"
	"hash/crc32"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"shoal/internal/wire/remote"
)

// mostShownBytes is where a key's name, a client's name or an argument is cut.
const mostShownBytes = 200

// shown spells a user's bytes as text, and says how many it leaves out.
func shown(raw string) string { return shownStart(raw, len(raw)) }

// shownStart is shown for the start of a text that has so many bytes.
func shownStart(start string, length int) string {
	if length == len(start) && length <= mostShownBytes {
		return escaped(start)
	}
	start = head(start)
	return escaped(start) + "... (" + Count(length-len(start), "more byte") + ")"
}

// shownKey is shown with the checksum of a name that it cuts, so that no two keys read alike.
func shownKey(name string, cut remote.Cut) string {
	if len(name) <= mostShownBytes {
		return escaped(name)
	}
	if cut.Length == 0 {
		cut = remote.Cut{Length: int64(len(name)), CRC32: int64(crc32.ChecksumIEEE([]byte(name)))}
	}
	start := head(name)
	return escaped(start) + cut.Rest(len(start))
}

var abridged = regexp.MustCompile(`\.\.\. \((\d{1,10}) more bytes\)$`)

// shownArgument is shown for an argument in the slow log, which may have cut it within a character.
func shownArgument(logged string) string {
	at := abridged.FindStringSubmatchIndex(logged)
	if at == nil {
		return shown(logged)
	}
	return shownStart(logged[:at[0]], at[0]+int(number(logged[at[2]:at[3]])))
}

// head returns the first bytes of a text that goes on, up to the end of a whole character.
func head(text string) string {
	text = text[:min(len(text), mostShownBytes)]
	for i := len(text) - 1; i >= max(0, len(text)-utf8.UTFMax); i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRuneInString(text[i:]) {
			return text[:i]
		}
	}
	return text
}

// escaped spells bytes as the inside of a Go string, with quotes left bare. So what is not
// valid UTF-8, is invisible or turns the direction of text is an escape, as in \xff or
// \u202e. So are the spaces at either end.
func escaped(raw string) string {
	const blankBraille = '\u2800'
	quoted := strconv.Quote(raw)
	inside := strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
	first, end := len(inside)-len(strings.TrimLeft(inside, " ")), len(strings.TrimRight(inside, " "))
	var text strings.Builder
	for i, r := range inside {
		switch {
		case i < first || i >= end:
			text.WriteString(`\x20`)
		case r == blankBraille || unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector):
			text.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		default:
			text.WriteRune(r)
		}
	}
	return text.String()
}
