package bandit

import (
	"cmp"
	"fmt"

	"github.com/cespare/xxhash/v2"
)

// The defaults are those of Nightingale's job board.
const (
	DefaultSize      = 3
	DefaultMaxActive = 5
)

// MaxSize is the largest board. Of a longer one in telemetry, the first MaxSize quests are learned from.
const MaxSize = 32

const maxMaxActive = 1000

// Rules describe a game's board. A field left at zero takes its default.
type Rules struct {
	// Size is the number of quests on a board.
	Size int
	// MaxActive is the number of quests that a player can hold at once.
	MaxActive int
	// MaxPerType is how many quests of one type adaptive puts on a board, as long
	// as other types can fill the rest. The default is Size − 1, and at least 1.
	MaxPerType int
	// Alpha is cmab's step size. The default, 0, stands for 1/N: a plain mean.
	Alpha float64
}

// WithDefaults returns r with its zero fields filled in.
func (r Rules) WithDefaults() Rules {
	r.Size = cmp.Or(r.Size, DefaultSize)
	r.MaxActive = cmp.Or(r.MaxActive, DefaultMaxActive)
	r.MaxPerType = cmp.Or(r.MaxPerType, max(r.Size-1, 1))
	return r
}

// Validate says which setting is out of range, by its name in the config.
func (r Rules) Validate() error {
	r = r.WithDefaults()
	switch {
	case r.Size < 1 || r.Size > MaxSize:
		return fmt.Errorf("board.size is %d: use 1 to %d", r.Size, MaxSize)
	case r.MaxActive < 1 || r.MaxActive > maxMaxActive:
		return fmt.Errorf("board.max_active is %d: use 1 to %d", r.MaxActive, maxMaxActive)
	case r.MaxPerType < 1 || r.MaxPerType > r.Size:
		return fmt.Errorf("board.max_per_type is %d: use 1 to board.size, which is %d", r.MaxPerType, r.Size)
	case !(r.Alpha >= 0 && r.Alpha <= 1):
		return fmt.Errorf("board.alpha is %v: use a number up to 1, or leave it out for a plain mean", r.Alpha)
	}
	return nil
}

// Fingerprint is a hash of all that a Player's state depends on besides its
// events. State that was stored under another fingerprint must be folded again.
// Of the rules only MaxActive counts: the others are read when choosing.
func (r Rules) Fingerprint() uint64 {
	return xxhash.Sum64(fmt.Appendf(nil, "format=%d max_active=%d", formatVersion, r.WithDefaults().MaxActive))
}
