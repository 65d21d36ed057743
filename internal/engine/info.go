package engine

import (
	"fmt"
	"strconv"
	"strings"
)

// InfoSection is what one part of the server adds to INFO. Parts that name the
// same section share it.
type InfoSection struct {
	// Name is the heading, such as "Replication".
	Name string
	// Extra leaves the section out unless it is named, or all are asked for.
	Extra bool
	// Write runs on an event loop, so it must not wait or lock a slot.
	Write func(*Info)
}

// Info gathers the lines of INFO.
type Info struct {
	strings.Builder
}

var lineBreaks = strings.NewReplacer("\r", " ", "\n", " ")

// Text adds a field.
func (i *Info) Text(name, text string) {
	i.WriteString(name + ":" + lineBreaks.Replace(text) + "\r\n")
}

// Int adds a number.
func (i *Info) Int(name string, n int64) { i.Text(name, strconv.FormatInt(n, 10)) }

// Flag adds 1 or 0.
func (i *Info) Flag(name string, yes bool) {
	if yes {
		i.Int(name, 1)
	} else {
		i.Int(name, 0)
	}
}

// Bytes adds a size, and the same for people.
func (i *Info) Bytes(name string, bytes int64) {
	i.Int(name, bytes)
	i.Text(name+"_human", HumanBytes(bytes))
}

// HumanBytes spells a size as Redis does for people.
func HumanBytes(bytes int64) string {
	human, scaled := fmt.Sprintf("%dB", bytes), float64(bytes)
	for _, unit := range "KMGT" {
		if scaled /= 1024; scaled >= 1 {
			human = fmt.Sprintf("%.2f%c", scaled, unit)
		}
	}
	return human
}
