package stringcmd

import "shoal/internal/engine"

// option is a set of the words that SET and its kin take.
type option uint16

const (
	ifMissing option = 1 << iota
	ifPresent
	ifEqual
	ifDifferent
	ifDigestEqual
	ifDigestDifferent
	returnOld
	keepTTL
	persist
	inSeconds
	inMillis
	atSecond
	atMilli
	// leased is no word: it stands for the token of SETLEASE.
	leased
	// several is no word: it stands for MSETEX.
	several

	comparisons = ifEqual | ifDifferent | ifDigestEqual | ifDigestDifferent
	conditions  = ifMissing | ifPresent | comparisons
	timed       = inSeconds | inMillis | atSecond | atMilli
	lifetimes   = timed | keepTTL | persist
	// notLoggedAsSent is what the reader of the log may not know.
	notLoggedAsSent = comparisons | leased | several
)

type optionWord struct {
	word string
	is   option
	// family holds the options that exclude each other.
	family option
	form   engine.TimeForm
}

var optionWords = []optionWord{
	{"EX", inSeconds, lifetimes, engine.EX},
	{"PX", inMillis, lifetimes, engine.PX},
	{word: "NX", is: ifMissing, family: conditions},
	{"PXAT", atMilli, lifetimes, engine.PXAT},
	{"EXAT", atSecond, lifetimes, engine.EXAT},
	{word: "XX", is: ifPresent, family: conditions},
	{word: "GET", is: returnOld},
	{word: "KEEPTTL", is: keepTTL, family: lifetimes},
	{word: "PERSIST", is: persist, family: lifetimes},
	{word: "IFEQ", is: ifEqual, family: conditions},
	{word: "IFNE", is: ifDifferent, family: conditions},
	{word: "IFDEQ", is: ifDigestEqual, family: conditions},
	{word: "IFDNE", is: ifDigestDifferent, family: conditions},
}

type options struct {
	given option
	// time is the index of the expiry time, if one is given.
	time int
	form engine.TimeForm
	// operand is the index of what a comparison compares with.
	operand int
}

// parse reads the arguments from an index on. Expiry times are always allowed.
func (o *options) parse(c *engine.Call, from int, allowed option) error {
	for i := from; i < len(c.Args); i++ {
		w := 0
		for w < len(optionWords) && !c.Is(i, optionWords[w].word) {
			w++
		}
		if w == len(optionWords) {
			return engine.ErrSyntax
		}
		word := &optionWords[w]
		repeatable := word.is &^ comparisons
		if word.is&(allowed|timed) == 0 || o.given&word.family&^repeatable != 0 {
			return engine.ErrSyntax
		}
		if o.given |= word.is; word.is&(timed|comparisons) == 0 {
			continue
		}
		switch i++; {
		case i == len(c.Args):
			return engine.ErrSyntax
		case word.is&timed != 0:
			o.time, o.form = i, word.form
		default:
			o.operand = i
		}
	}
	return nil
}

// expireAt returns the expiry time in Unix milliseconds, or 0 if none is given.
func (o *options) expireAt(c *engine.Call) (int64, error) {
	if o.time == 0 {
		return 0, nil
	}
	n, err := c.Int(o.time)
	if err != nil {
		return 0, err
	}
	if n <= 0 {
		return 0, c.InvalidExpiry()
	}
	expireAt, err := c.ExpireAt(n, o.form)
	if err != nil || o.given&(ifMissing|comparisons) != 0 { // a lock keeps its time
		return expireAt, err
	}
	return c.Jitter(expireAt, o.form), nil
}
