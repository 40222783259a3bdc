package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // resets_at works on a machine with no zone files

	"go.yaml.in/yaml/v3"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/bandit/goal"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/metric"
	"github.com/questlog/questlog/quest"
)

// maxBoards is how many named boards a player's state keeps the latest of.
const maxBoards = 32

// Board is the rules of one of the game's boards.
type Board struct {
	Size       int `yaml:"size"`
	MaxActive  int `yaml:"max_active"`
	MaxPerType int `yaml:"max_per_type"`
	// Alpha is a constant step size for cmab.
	Alpha float64 `yaml:"alpha"`
	// Refresh is for how long a player gets the same board again.
	Refresh Duration `yaml:"refresh"`
	// ResetsAt is when it refreshes for everyone, as [bandit.ParseReset] reads it.
	ResetsAt string `yaml:"resets_at"`

	reset bandit.Reset
}

var defaultBoard = Board{Size: bandit.DefaultSize, MaxActive: bandit.DefaultMaxActive}

// UnmarshalYAML starts from the defaults, so that a 0 can be told from a setting that is left out.
func (b *Board) UnmarshalYAML(node *yaml.Node) error {
	type plain Board
	if node.Kind != yaml.MappingNode {
		return errorAt(node, "write settings here, as in {size: 3}")
	}
	*b = defaultBoard
	if err := node.Decode((*plain)(b)); err != nil {
		return err
	}
	if b.Size < 1 || b.MaxActive < 1 {
		return errorAt(node, "board.size and board.max_active must be at least 1")
	}
	if b.ResetsAt == "" {
		return nil
	}
	var err error
	if b.reset, err = bandit.ParseReset(b.ResetsAt); err != nil {
		return errorAt(node, "resets_at: %v", err)
	}
	return nil
}

// BoardNames returns the names of the game's boards, sorted. The default board is always among them.
func (c *Config) BoardNames() []string { return slices.Sorted(maps.Keys(c.Boards)) }

// Rules returns a board's rules as the directors take them. An empty name is the default board's.
func (c *Config) Rules(name string) (bandit.Rules, error) {
	name = cmp.Or(name, quest.DefaultBoard)
	b, ok := c.Boards[name]
	if !ok {
		return bandit.Rules{}, fmt.Errorf("there is no board %.60q: use %s, or add it under boards in the config", name, strings.Join(c.BoardNames(), ", "))
	}
	rules := bandit.Rules{Name: name, Size: b.Size, MaxActive: b.MaxActive, MaxPerType: b.MaxPerType, Alpha: b.Alpha, Refresh: time.Duration(b.Refresh), ResetsAt: b.reset}
	return rules.WithDefaults(), nil
}

// MaxActive returns how many quests can be held from a board, or 0 if the config has none of that name.
func (c *Config) MaxActive(board string) int {
	rules, _ := c.Rules(board)
	return rules.MaxActive
}

// Aim returns the goal as the directors take it.
func (c *Config) Aim() goal.Goal { return c.aim }

func (c *Config) completeGoal() error {
	set, err := c.MetricSet()
	if err != nil {
		return err
	}
	m := set.Defined(c.Goal)
	if lower := strings.ToLower(c.Goal); m == nil && (lower == goal.Stay || lower == goal.Finished) {
		c.Goal = lower
	}
	switch c.aim.Name = c.Goal; {
	case c.Goal == goal.Stay || c.Goal == goal.Finished:
	case m == nil:
		return fmt.Errorf("goal: there is no metric %.60q: use %s, %s, a built-in metric, or one that is listed under metrics, as in `metrics: {revenue: {}}`", c.Goal, goal.Stay, goal.Finished)
	case slices.ContainsFunc([]*metric.Metric{m, m.Parts[0], m.Parts[1]}, func(part *metric.Metric) bool { return part != nil && part.SQL != "" }):
		return fmt.Errorf("goal: %s is written in SQL, which does not say after which board it moved: define it by event, field and where", c.Goal)
	default:
		c.aim.LowerIsBetter = m.Direction == metric.Lower
	}
	return nil
}

type directorKey struct{ board, name string }

// DirectorOf returns a director that the config uses on a board. It is nil if there is no catalog.
func (c *Config) DirectorOf(board, name string) *bandit.Director {
	return c.directors[directorKey{board, name}]
}

func (c *Config) completeBoards() error {
	if c.Boards == nil {
		c.Boards = map[string]Board{}
	}
	if named, ok := c.Boards[quest.DefaultBoard]; ok {
		if c.Board != defaultBoard {
			return errors.New("board and boards.default are the same board: keep one of them")
		}
		c.Board = named
	}
	c.Boards[quest.DefaultBoard] = c.Board
	if len(c.Boards) > maxBoards {
		return fmt.Errorf("there are %d boards; the limit is %d", len(c.Boards), maxBoards)
	}
	for _, name := range c.BoardNames() {
		if !validName(name) || strings.Contains(name, "|") {
			return fmt.Errorf("boards: %.60q must be a name of at most %d bytes, with no |", name, events.MaxNameLength)
		}
		rules, _ := c.Rules(name)
		if err := rules.Validate(); err != nil {
			return err
		}
	}
	for _, e := range c.Experiments {
		if _, err := c.Rules(e.Board); err != nil {
			return fmt.Errorf("experiment %q: %w", e.ID, err)
		}
	}
	return nil
}

// loadDirectors makes every director that the config names, so that one which
// cannot work with the catalog is refused now and not at a player's first board.
func (c *Config) loadDirectors() error {
	if err := c.loadCatalog(); err != nil {
		return fmt.Errorf("quests: %w", err)
	}
	c.directors = map[directorKey]*bandit.Director{}
	for _, board := range c.BoardNames() {
		names := []string{c.Director}
		for _, e := range c.Experiments {
			for _, variant := range e.Variants {
				if e.Board == "" || e.Board == board {
					names = append(names, cmp.Or(variant.Director, c.Director))
				}
			}
		}
		rules, _ := c.Rules(board)
		for _, name := range names {
			if !slices.Contains(bandit.Names(), name) {
				return fmt.Errorf("there is no director %q: use %s", name, strings.Join(bandit.Names(), ", "))
			}
			if c.Catalog == nil || c.DirectorOf(board, name) != nil {
				continue
			}
			director, err := bandit.NewDirector(name, rules, c.Catalog)
			if err != nil {
				return err
			}
			c.directors[directorKey{board, name}] = director
		}
	}
	return nil
}
