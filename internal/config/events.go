package config

import (
	"errors"
	"strings"
)

// Events chooses keyspace notifications: their classes, and the channels that they go to.
type Events uint16

// The classes, then the two kinds of channel, in the order of eventLetters.
const (
	GenericEvents Events = 1 << iota
	StringEvents
	ListEvents
	SetEvents
	HashEvents
	SortedSetEvents
	ExpiredEvents
	EvictedEvents
	StreamEvents
	ModuleEvents
	NewKeyEvents
	KeyspaceChannels
	KeyeventChannels
	KeyMissEvents

	// usualEvents are those that the letter A stands for.
	usualEvents = NewKeyEvents - 1
)

const eventLetters = "g$lshzxetdnKEm"

func parseEvents(text string) (events Events, _ error) {
	for _, letter := range text {
		switch i := strings.IndexRune(eventLetters, letter); {
		case letter == 'A':
			events |= usualEvents
		case i < 0:
			return 0, errors.New("Invalid event class character. Use 'Ag$lshzxeKEtmdn'.")
		default:
			events |= 1 << i
		}
	}
	return events, nil
}

func formatEvents(events Events) string {
	var letters []byte
	if events&usualEvents == usualEvents {
		letters, events = []byte{'A'}, events&^usualEvents
	}
	for i := range len(eventLetters) {
		if events&(1<<i) != 0 {
			letters = append(letters, eventLetters[i])
		}
	}
	return string(letters)
}
