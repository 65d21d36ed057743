package stringcmd

import (
	"math"
	"slices"
	"strconv"

	"shoal/internal/data/longdouble"
	"shoal/internal/data/value"
	"shoal/internal/engine"
	"shoal/internal/wire/resp"
)

const errBoundsCross engine.Error = "ERR LBOUND can't be greater than UBOUND"

const (
	errNotAnInteger = " is not an integer or out of range"
	errNotAFloat    = " is not a valid float"
)

// increment is what INCREX asks for.
type increment struct {
	expiry options
	// step, low and high are the indexes of arguments, or 0.
	step, low, high int
	float, saturate bool
	// ifNoExpiry is ENX.
	ifNoExpiry bool
}

func (o *increment) parse(c *engine.Call) error {
	for i := 2; i < len(c.Args); i++ {
		switch more := i+1 < len(c.Args); {
		case more && o.step == 0 && (c.Is(i, "BYINT") || c.Is(i, "BYFLOAT")):
			o.float, o.step = c.Is(i, "BYFLOAT"), i+1
			i++
		case more && o.low == 0 && c.Is(i, "LBOUND"):
			i++
			o.low = i
		case more && o.high == 0 && c.Is(i, "UBOUND"):
			i++
			o.high = i
		case !o.saturate && c.Is(i, "SATURATE"):
			o.saturate = true
		case !o.ifNoExpiry && o.expiry.given != persist && c.Is(i, "ENX"):
			o.ifNoExpiry = true
		case !o.ifNoExpiry && o.expiry.given == 0 && c.Is(i, "PERSIST"):
			o.expiry.given = persist
		default:
			w := slices.IndexFunc(optionWords, func(w optionWord) bool { return w.is&timed != 0 && c.Is(i, w.word) })
			if w < 0 || !more || o.expiry.given != 0 {
				return engine.ErrSyntax
			}
			i++
			o.expiry = options{given: optionWords[w].is, time: i, form: optionWords[w].form}
		}
		if i == o.step {
			if err := o.checkStep(c.Args[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o *increment) checkStep(text []byte) error {
	if !o.float {
		if _, ok := resp.ParseInt(text); !ok {
			return engine.Error("ERR Increment" + errNotAnInteger)
		}
	} else if step, ok := longdouble.Parse(text); !ok {
		return engine.Error("ERR Increment" + errNotAFloat)
	} else if step.IsInf() {
		return engine.Error("ERR BYFLOAT increment cannot be Infinity")
	}
	return nil
}

// readBounds replaces low and high with those that were given.
func readBounds[N any](c *engine.Call, o *increment, low, high *N, parse func([]byte) (N, bool), refusal string) error {
	var ok bool
	if o.low != 0 {
		if *low, ok = parse(c.Args[o.low]); !ok {
			return engine.Error("ERR LBOUND" + refusal)
		}
	}
	if o.high != 0 {
		if *high, ok = parse(c.Args[o.high]); !ok {
			return engine.Error("ERR UBOUND" + refusal)
		}
	}
	return nil
}

// open returns the counter, and the expiry time that it has after a change.
func (o *increment) open(c *engine.Call) (old value.Value, expireAt int64, err error) {
	if o.ifNoExpiry && o.expiry.time == 0 {
		return old, 0, engine.Error("ERR ENX flag requires an expiration")
	} else if expireAt, err = o.expiry.expireAt(c); err != nil {
		return old, 0, err
	}
	old, found, err := c.Edit(c.Args[1], value.String)
	if !found {
		old.Bytes = []byte("0")
	}
	if o.expiry.given == 0 || o.ifNoExpiry && old.ExpireAt != 0 {
		o.expiry.given, expireAt = keepTTL, old.ExpireAt
	}
	return old, expireAt, err
}

// store logs the result, since the reader of the log may not know INCREX, or may round differently.
func (o *increment) store(c *engine.Call, event engine.Event, text []byte, had, expireAt int64) {
	key, setsTime := c.Args[1], o.expiry.given&timed != 0
	if setsTime && c.DeleteIfPast(key, expireAt) {
		return
	}
	c.Keys.Put(key, value.Value{Bytes: text, ExpireAt: expireAt})
	if c.Notify(event, key); setsTime {
		c.Notify(engine.Expiring, key)
	} else if had != expireAt {
		c.Notify(engine.Persisted, key)
	}
	logSet(c, key, text, expireAt)
}

func addWithin(c *engine.Call) error {
	var o increment
	if err := o.parse(c); err != nil {
		return err
	} else if o.float {
		return o.addFloat(c)
	}
	return o.addInteger(c)
}

func (o *increment) addInteger(c *engine.Call) error {
	step, low, high := int64(1), int64(math.MinInt64), int64(math.MaxInt64)
	if err := readBounds(c, o, &low, &high, resp.ParseInt, errNotAnInteger); err != nil {
		return err
	} else if low > high {
		return errBoundsCross
	}
	old, expireAt, err := o.open(c)
	if err != nil {
		return err
	}
	n, ok := resp.ParseInt(old.Bytes)
	if !ok {
		return engine.ErrNotInteger
	} else if o.step != 0 {
		step, _ = resp.ParseInt(c.Args[o.step])
	}
	sum := n + step
	wrapped := (sum < n) != (step < 0)
	if wrapped && step < 0 {
		sum = math.MinInt64
	} else if wrapped {
		sum = math.MaxInt64
	}
	switch within := min(max(sum, low), high); {
	case !o.saturate && (wrapped || within != sum):
		sum = n
	case (within-n < 0) != (within < n):
		return engine.Error("ERR applied increment would overflow")
	default:
		sum = within
		o.store(c, onIncrBy, strconv.AppendInt(nil, sum, 10), old.ExpireAt, expireAt)
	}
	c.Reply.Array(2)
	c.Reply.Int(sum)
	c.Reply.Int(sum - n)
	return nil
}

func (o *increment) addFloat(c *engine.Call) error {
	low, high := longdouble.Largest(-1), longdouble.Largest(1)
	if err := readBounds(c, o, &low, &high, longdouble.Parse, errNotAFloat); err != nil {
		return err
	} else if low.Compare(high) > 0 {
		return errBoundsCross
	}
	old, expireAt, err := o.open(c)
	if err != nil {
		return err
	}
	n, ok := longdouble.Parse(old.Bytes)
	if !ok {
		return engine.ErrNotFloat
	} else if n.IsInf() {
		return engine.Error("ERR value cannot be Infinity")
	}
	step, _ := longdouble.Parse(c.Args[o.step])
	sum, finite := n.Add(step)
	within := sum
	switch {
	case sum.Compare(low) < 0:
		within = low
	case sum.Compare(high) > 0:
		within = high
	case !finite:
		within = longdouble.Largest(sum.Compare(n))
	}
	applied, finite := within.Add(n.Negated())
	switch {
	case !o.saturate && within.Compare(sum) != 0:
		within, applied = n, longdouble.Number{}
	case !finite:
		return engine.Error("ERR applied increment would be Infinity")
	default:
		o.store(c, onIncrByFloat, within.Text(), old.ExpireAt, expireAt)
	}
	c.Reply.Array(2)
	writeLongDouble(c.Reply, within)
	writeLongDouble(c.Reply, applied)
	return nil
}

func writeLongDouble(w *resp.Writer, n longdouble.Number) {
	if w.RESP3 {
		w.Buf = append(append(append(w.Buf, ','), n.Text()...), "\r\n"...)
	} else {
		w.Bulk(n.Text())
	}
}
