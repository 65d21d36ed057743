package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// OutputLimit bounds the replies that one client leaves unread, in bytes. Zero
// means no limit.
type OutputLimit struct {
	Hard, Soft int64
	SoftFor    time.Duration
}

// OutputLimits holds a limit for each class of client.
type OutputLimits struct{ Normal, Replica, PubSub OutputLimit }

// outputLimits changes only the classes that the text names.
func outputLimits(field func(*Settings) *OutputLimits) value {
	return value{
		syntax: "class hard soft seconds ...",
		list:   true,
		parse:  func(s *Settings, text string) error { return field(s).update(strings.Fields(text)) },
		format: func(s *Settings) string {
			l := field(s)
			return fmt.Sprintf("normal %s slave %s pubsub %s", l.Normal.text(), l.Replica.text(), l.PubSub.text())
		},
	}
}

func (l OutputLimit) text() string {
	return fmt.Sprintf("%d %d %d", l.Hard, l.Soft, l.SoftFor/time.Second)
}

func (l *OutputLimits) update(words []string) error {
	if len(words) == 0 || len(words)%4 != 0 {
		return errors.New("Wrong number of arguments in buffer limit configuration.")
	}
	classes := map[string]*OutputLimit{"normal": &l.Normal, "replica": &l.Replica, "slave": &l.Replica, "pubsub": &l.PubSub}
	for ; len(words) > 0; words = words[4:] {
		class := classes[strings.ToLower(words[0])]
		if class == nil {
			return errors.New("Invalid client class specified in buffer limit configuration.")
		}
		hard, hardErr := ParseMemory(words[1])
		soft, softErr := ParseMemory(words[2])
		softFor, softForErr := strconv.ParseUint(words[3], 10, 31)
		if errors.Join(hardErr, softErr, softForErr) != nil {
			return errors.New("Error in hard, soft or soft_seconds setting in buffer limit configuration.")
		}
		*class = OutputLimit{hard, soft, time.Duration(softFor) * time.Second}
	}
	return nil
}
