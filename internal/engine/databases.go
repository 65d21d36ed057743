package engine

import (
	"math"

	"shoal/internal/base/database"
)

// ErrNoDatabase refuses the number of a database that the node does not have.
const ErrNoDatabase Error = "ERR DB index is out of range"

// DatabaseCount returns how many databases clients may select among.
func (c *Call) DatabaseCount() int {
	settings := c.engine.Settings.Current() // a plan asks before the call has its own
	if c.engine.Control.State().OneSlot() {
		return settings.ClusterDatabases
	}
	return settings.Databases
}

// Database returns the database that argument i names. A log may name any, since its
// writer may have had more.
func (c *Call) Database(i int) (database.ID, error) {
	count := c.DatabaseCount()
	if c.Replaying() {
		count = database.Max
	}
	switch n, err := c.Int(i); {
	case err != nil:
		return 0, err
	case n < math.MinInt32 || n > math.MaxInt32:
		return 0, Error("ERR value is out of range, value must between -2147483648 and 2147483647")
	case n < 0 || n >= int64(count):
		return 0, ErrNoDatabase
	default:
		return database.ID(n), nil
	}
}

// Select changes the client's database. In a script it does so until that ends.
func (c *Call) Select(db database.ID) {
	if c.Keys.DB = db; !c.inScript {
		c.Client.DB = db
	}
}

// In runs a step of a handler in another database.
func (c *Call) In(db database.ID, step func()) {
	own := c.Keys.DB
	c.Keys.DB = db
	step()
	c.Keys.DB = own
}
