package engine

import (
	"math"
	"math/rand/v2"
)

// TimeForm is a way to give or ask for the time at which a key expires.
type TimeForm struct {
	// Millis is the length of its unit.
	Millis int64
	// Absolute counts from 1970, not from now.
	Absolute bool
}

// The forms, named as SET's options are.
var (
	EX   = TimeForm{1000, false}
	PX   = TimeForm{1, false}
	EXAT = TimeForm{1000, true}
	PXAT = TimeForm{1, true}
)

// ExpireAt turns a time in some form into Unix milliseconds.
func (c *Call) ExpireAt(n int64, form TimeForm) (int64, error) {
	base := c.Keys.Now
	if form.Absolute {
		base = 0
	}
	if n > (math.MaxInt64-base)/form.Millis || n < math.MinInt64/form.Millis {
		return 0, c.InvalidExpiry()
	}
	return base + n*form.Millis, nil
}

// TimeIn is the inverse of ExpireAt. It rounds to the nearest unit.
func (c *Call) TimeIn(expireAt int64, form TimeForm) int64 {
	if !form.Absolute {
		expireAt -= c.Keys.Now
	}
	return expireAt/form.Millis + 2*(expireAt%form.Millis)/form.Millis
}

// Jitter brings a time from ExpireAt forward by a random share, as expire-jitter-percent
// says, and leaves at least a millisecond. A script may hold a lock, and keeps its times.
func (c *Call) Jitter(expireAt int64, form TimeForm) int64 {
	percent := c.Settings.ExpireJitterPercent
	if percent == 0 || form.Absolute || expireAt <= c.Keys.Now || c.inScript || c.Replaying() {
		return expireAt
	}
	life := expireAt - c.Keys.Now
	most := life/100*percent + life%100*percent/100
	return expireAt - rand.Int64N(min(most+1, life))
}

// Present returns the time by which elements expire, or 0 in a replay, where none does.
func (c *Call) Present() int64 {
	if c.Replaying() {
		return 0
	}
	return c.Keys.Now
}

// InvalidExpiry returns the error for an expiry time that is out of range.
func (c *Call) InvalidExpiry() error {
	return Error("ERR invalid expire time in '" + c.Spec.fullName + "' command")
}

// DeleteIfPast deletes a key that is being given an expiry time in the past,
// logs that, and reports true. The caller then has nothing left to do.
func (c *Call) DeleteIfPast(key []byte, expireAt int64) bool {
	if expireAt > c.Keys.Now || c.Replaying() {
		return false
	}
	if c.Keys.Delete(key) {
		c.Notify(expired, key)
		c.LogCommand("DEL", key)
	} else {
		c.VoidLease(key)
	}
	return true
}

// Expire sets the expiry time of a key that is there, and logs it.
func (c *Call) Expire(key []byte, expireAt int64) {
	if c.DeleteIfPast(key, expireAt) {
		return
	}
	c.Keys.SetExpiry(key, max(1, expireAt))
	c.Notify(Expiring, key)
	if w := c.Log(3); w != nil {
		w.BulkString("PEXPIREAT")
		w.Bulk(key)
		w.BulkInt(expireAt)
	}
}
