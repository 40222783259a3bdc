package bandit

import (
	"cmp"
	"fmt"
	"time"

	"github.com/questlog/questlog/bandit/lottery"
	"github.com/questlog/questlog/quest"
)

// The defaults are those of Nightingale's job board.
const (
	DefaultSize      = 3
	DefaultMaxActive = 5
)

// MaxSize is the largest board. Of a longer one in telemetry, the first MaxSize quests are learned from.
const MaxSize = lottery.MaxSize

const maxMaxActive = 1000

// Rules describe one of a game's boards. A field left at zero takes its default.
type Rules struct {
	// Name is the board's. The default is quest.DefaultBoard.
	Name string
	// Size is the number of quests on a board.
	Size int
	// MaxActive is the number of quests from this board that a player can hold at once.
	MaxActive int
	// MaxPerType is how many quests of one type adaptive puts on a board, as long
	// as other types can fill the rest. The default is Size − 1, and at least 1.
	MaxPerType int
	// Alpha is cmab's step size. The default, 0, stands for 1/N: a plain mean.
	Alpha float64
	// Refresh is for how long a board stands once it is drawn. See [Rules.Standing].
	Refresh time.Duration
	// ResetsAt makes it refresh for everyone at once. Refresh is then a day by default, or a week if it names a weekday.
	ResetsAt Reset
}

// WithDefaults returns r with its zero fields filled in.
func (r Rules) WithDefaults() Rules {
	r.Name = cmp.Or(r.Name, quest.DefaultBoard)
	r.Size = cmp.Or(r.Size, DefaultSize)
	r.MaxActive = cmp.Or(r.MaxActive, DefaultMaxActive)
	r.MaxPerType = cmp.Or(r.MaxPerType, max(r.Size-1, 1))
	r.Refresh = cmp.Or(r.Refresh, r.ResetsAt.period())
	return r
}

// key is where the config has the board's settings.
func (r Rules) key() string {
	if r.Name == quest.DefaultBoard {
		return "board"
	}
	return "boards." + r.Name
}

// Validate says which setting is out of range, by its name in the config.
func (r Rules) Validate() error {
	r = r.WithDefaults()
	switch key := r.key(); {
	case r.Size < 1 || r.Size > MaxSize:
		return fmt.Errorf("%s.size is %d: use 1 to %d", key, r.Size, MaxSize)
	case r.MaxActive < 1 || r.MaxActive > maxMaxActive:
		return fmt.Errorf("%s.max_active is %d: use 1 to %d", key, r.MaxActive, maxMaxActive)
	case r.MaxPerType < 1 || r.MaxPerType > r.Size:
		return fmt.Errorf("%s.max_per_type is %d: use 1 to %[1]s.size, which is %[3]d", key, r.MaxPerType, r.Size)
	case !(r.Alpha >= 0 && r.Alpha <= 1):
		return fmt.Errorf("%s.alpha is %v: use a number up to 1, or leave it out for a plain mean", key, r.Alpha)
	case r.Refresh < 0:
		return fmt.Errorf("%s.refresh is %v: use a time such as 24h, or leave it out", key, r.Refresh)
	}
	if err := r.ResetsAt.check(r.Refresh); err != nil {
		return fmt.Errorf("%s.resets_at %w", r.key(), err)
	}
	return nil
}
