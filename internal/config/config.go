// Package config reads questlog.yaml and the quest catalog that it names.
package config

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/robfig/cron/v3"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/internal/config/catalogfile"
)

// DefaultPath is read if it exists and no other file is named.
const DefaultPath = "questlog.yaml"

// maxFileSize is far more than a config needs.
const maxFileSize = 1 << 20

// Config is a checked configuration with its defaults filled in. It does not change once loaded.
type Config struct {
	// Quests and Stories are paths, made relative to the working directory on loading.
	Quests      string       `yaml:"quests"`
	Board       Board        `yaml:"board"`
	Director    string       `yaml:"director"`
	Experiments []Experiment `yaml:"experiments"`
	Staff       []ID         `yaml:"staff"`
	Stories     []string     `yaml:"stories"`
	Training    Training     `yaml:"training"`
	Analysis    `yaml:",inline"`

	// Path is the file that was read, or empty if there was none.
	Path string `yaml:"-"`
	// Catalog is nil if Quests is not set.
	Catalog *bandit.Catalog `yaml:"-"`

	directors map[string]bandit.Director
	// digest is of the files as they were just before they were read.
	digest [sha256.Size]byte
}

// Board is the rules of the job board.
type Board struct {
	Size       int `yaml:"size"`
	MaxActive  int `yaml:"max_active"`
	MaxPerType int `yaml:"max_per_type"`
	// Alpha is a constant step size for cmab.
	Alpha float64 `yaml:"alpha"`
}

// Rules returns the board's rules as the directors take them.
func (c *Config) Rules() bandit.Rules { return bandit.Rules(c.Board).WithDefaults() }

// Training says when player models are trained.
type Training struct {
	// Schedule is a cron expression, in UTC unless it starts with CRON_TZ=, or ScheduleOff.
	Schedule string `yaml:"schedule"`
	// MinNewTraces is how many new traces of a story start a job before the schedule does.
	MinNewTraces int `yaml:"min_new_traces"`
}

// ScheduleOff leaves scheduled training to an outside scheduler.
const ScheduleOff = "off"

// StaffPrefix starts the id of a player who is staff without being listed.
const StaffPrefix = "staff:"

// IsStaff reports whether a player is left out of reports and of what is learned about the population.
func (c *Config) IsStaff(player string) bool {
	return strings.HasPrefix(player, StaffPrefix) || slices.Contains(c.Staff, ID(player))
}

// DirectorNamed returns a director that the config uses. It is nil if there is no catalog.
func (c *Config) DirectorNamed(name string) bandit.Director { return c.directors[name] }

// Load reads the file at path. With an empty path it reads DefaultPath, or
// returns the defaults if that does not exist. An error is one line that names the file.
func Load(path string) (*Config, error) {
	file := cmp.Or(path, DefaultPath)
	before := digest(file)
	data, err := os.ReadFile(file)
	switch {
	case path == "" && errors.Is(err, fs.ErrNotExist):
		return Parse(nil, "")
	case err != nil:
		return nil, fmt.Errorf("read the config (%w): check --config", err)
	}
	c, err := Parse(data, file)
	if err != nil {
		return nil, err
	}
	c.digest = before
	return c, nil
}

// Parse is Load for a file that has been read from path.
func Parse(data []byte, path string) (*Config, error) {
	c := &Config{
		Board:    Board{Size: bandit.DefaultSize, MaxActive: bandit.DefaultMaxActive},
		Director: bandit.DefaultDirector,
		Training: Training{Schedule: "0 3 * * *", MinNewTraces: 200},
	}
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than %d bytes: check --config", path, maxFileSize)
	}
	if err := decode(bytes.TrimPrefix(data, []byte("\uFEFF")), c); err != nil {
		var located yaml.Error
		if errors.As(err, &located) && located.GetToken() != nil {
			return nil, fmt.Errorf("%s, line %d: %s%s", path, located.GetToken().Position.Line, located.GetMessage(), advice(err))
		}
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	c.Path = path
	if err := c.complete(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

// advice says what to do about the YAML library's commonest complaints.
func advice(err error) string {
	var misplaced *yaml.UnexpectedNodeTypeError
	switch {
	case errors.As(err, new(*yaml.UnknownFieldError)):
		return ": check its spelling and indentation against docs/configuration.md"
	case errors.As(err, &misplaced) && misplaced.Expected == ast.SequenceType:
		return ": write a list, as in [a, b]"
	}
	return ""
}

// decode leaves c as it is if the file has nothing but comments.
func decode(data []byte, c *Config) error {
	file, err := parser.ParseBytes(data, 0)
	switch {
	case err != nil:
		return err
	case len(file.Docs) > 1:
		return errors.New("it has more than one YAML document: remove the --- between them")
	case len(file.Docs) == 0 || file.Docs[0].Body == nil:
		return nil
	}
	return yaml.NodeToValue(file.Docs[0].Body, c, yaml.Strict(), yaml.CustomUnmarshaler(wholeNumber))
}

func (c *Config) complete() error {
	if c.Board.Size < 1 || c.Board.MaxActive < 1 {
		return errors.New("board.size and board.max_active must be at least 1")
	}
	if err := c.Rules().Validate(); err != nil {
		return err
	}
	if c.Training.Schedule != ScheduleOff {
		if _, err := cron.ParseStandard(c.Training.Schedule); err != nil {
			return fmt.Errorf("training.schedule must be a cron expression such as \"0 3 * * *\", or %s (%w)", ScheduleOff, err)
		}
	}
	if c.Training.MinNewTraces < 1 {
		return errors.New("training.min_new_traces must be at least 1")
	}
	for i, story := range c.Stories {
		c.Stories[i] = resolve(c.Path, story)
		if _, err := os.Stat(c.Stories[i]); err != nil {
			return fmt.Errorf("stories: %w", err)
		}
	}
	c.Director = strings.ToLower(c.Director)
	if err := cmp.Or(c.completeExperiments(), c.completeAnalysis()); err != nil {
		return err
	}
	if _, err := c.Declaration(time.Now()); err != nil {
		return err
	}
	return c.loadDirectors()
}

// resolve reads path as relative to the config file.
func resolve(file, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(file), path)
}

// loadDirectors makes every director that the config names, so that one which
// cannot work with the catalog is refused now and not at a player's first board.
func (c *Config) loadDirectors() error {
	if c.Quests != "" {
		c.Quests = resolve(c.Path, c.Quests)
		quests, err := catalogfile.Read(c.Quests)
		if err != nil {
			return fmt.Errorf("quests: %w", err)
		}
		if c.Catalog, err = bandit.NewCatalog(quests); err != nil {
			return fmt.Errorf("quests: %s: %w", c.Quests, err)
		}
	}
	names := []string{c.Director}
	for _, experiment := range c.Experiments {
		for _, variant := range experiment.Variants {
			names = append(names, variant.Director)
		}
	}
	c.directors = map[string]bandit.Director{}
	for _, name := range names {
		if !slices.Contains(bandit.Names(), name) {
			return fmt.Errorf("there is no director %q: use %s", name, strings.Join(bandit.Names(), ", "))
		}
		if c.Catalog != nil && c.directors[name] == nil {
			director, err := bandit.NewDirector(name, c.Rules(), c.Catalog)
			if err != nil {
				return err
			}
			c.directors[name] = director
		}
	}
	return nil
}
