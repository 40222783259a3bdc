// Package config reads questlog.yaml and the quest catalog that it names.
package config

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/bandit/goal"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/person"
)

// DefaultPath is read if it exists and no other file is named.
const DefaultPath = "questlog.yaml"

// SchemaLine starts a config file, so that an editor completes and checks its keys.
const SchemaLine = "# yaml-language-server: $schema=https://raw.githubusercontent.com/questlog/questlog/main/schemas/questlog.schema.json\n"

// Config is a checked configuration with its defaults filled in. It does not change once loaded.
type Config struct {
	// The paths in Quests and Stories are made relative to the working directory on loading.
	Quests CatalogSource `yaml:"quests"`
	Board  Board         `yaml:"board"`
	// Boards has every board once the config is loaded, and Board under the name default.
	Boards      map[string]Board `yaml:"boards"`
	Director    string           `yaml:"director"`
	Goal        string           `yaml:"goal"`
	Experiments []Experiment     `yaml:"experiments"`
	Flags       map[string]Flag  `yaml:"flags"`
	Holdout     Percent          `yaml:"holdout"`
	Staff       []ID             `yaml:"staff"`
	Stories     []Story          `yaml:"stories"`
	Training    Training         `yaml:"training"`
	// RevenueMetric is the one that the Overview shows as revenue, if there is such a metric.
	RevenueMetric string `yaml:"revenue_metric"`
	// KeepEvents is 0 if events are kept for ever.
	KeepEvents Duration `yaml:"keep_events"`
	Analysis   `yaml:",inline"`

	// Path is the file that was read, or empty if there was none.
	Path string `yaml:"-"`
	// Blank is true if that file has no settings at all.
	Blank bool `yaml:"-"`
	// Document is the config as it was written, and Revision is zero unless that is in the log.
	Document Document `yaml:"-"`
	Revision Revision `yaml:"-"`
	// Catalog is nil if Quests is not set.
	Catalog *bandit.Catalog `yaml:"-"`
	// Warnings name what in the catalog has no effect.
	Warnings []string `yaml:"-"`
	// Serving is the experiments, the holdout and the flags, ready to decide what each player gets.
	Serving *experiment.Set `yaml:"-"`

	directors map[directorKey]*bandit.Director
	aim       goal.Goal
	leftOut   *person.LeftOut
	// digest is of the files as they were just before they were read.
	digest [sha256.Size]byte
}

// Revision says which of the log's revisions a config is.
type Revision struct {
	Number int
	ID     string
	At     time.Time
}

// Training says when player models are trained.
type Training struct {
	// Schedule is a cron expression, in UTC unless it starts with CRON_TZ=, or ScheduleOff.
	Schedule string `yaml:"schedule"`
	// MinNewTraces is how many new traces of a story start a job before the schedule does.
	MinNewTraces int `yaml:"min_new_traces"`
}

// DefaultSchedule is every night at three, in UTC.
const DefaultSchedule = "0 3 * * *"

// ScheduleOff leaves scheduled training to an outside scheduler.
const ScheduleOff = "off"

func checkSchedule(expression string) error {
	if expression == ScheduleOff {
		return nil
	}
	if strings.Contains(expression, "TZ=") && !strings.Contains(expression, " ") {
		return errors.New("it has a time zone and no times") // on which the library panics
	}
	schedule, err := cron.ParseStandard(expression)
	if err == nil && schedule.Next(time.Now()).IsZero() {
		return errors.New("that day never comes")
	}
	return err
}

// IsStaff reports whether a player is left out of reports and of what is learned about the
// population: staff, and those listed as excluded, who are treated alike.
func (c *Config) IsStaff(player string) bool { return c.leftOut.Reason(player) != "" }

// Load reads the file at path. With an empty path it reads DefaultPath, or
// returns the defaults if that does not exist. An error is one line that names the file.
func Load(path string) (*Config, error) {
	file := cmp.Or(path, DefaultPath)
	if err := awaitWriters(file); err != nil {
		return nil, err
	}
	before, _ := (&files{path: file}).digest()
	data, err := readFile(file)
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

// readFile stops just past maxFileSize.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxFileSize+1))
}

func defaults() *Config {
	return &Config{Board: defaultBoard, Director: bandit.DefaultDirector, RevenueMetric: DefaultRevenueMetric, Goal: goal.Stay, Training: Training{Schedule: DefaultSchedule, MinNewTraces: 200}}
}

// Parse is Load for a file that has been read from path.
func Parse(data []byte, path string) (*Config, error) {
	c := defaults()
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than %d bytes: check --config", path, maxFileSize)
	}
	settings, err := parseYAML(data)
	if c.Blank = settings == nil; !c.Blank {
		err = decodeYAML(settings, c)
	}
	if err != nil && strings.HasPrefix(err.Error(), "line ") {
		return nil, fmt.Errorf("%s, %w", path, err)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	c.Path = path
	if err := c.complete(); err != nil {
		return nil, fmt.Errorf("%s%s: %w", path, lineOfMetric(settings, err), err)
	}
	settings, _ = parseYAML(data) // checking has respelt its numbers
	c.Document = documentOf(settings, c.Quests.Rows)
	return c, nil
}

func (c *Config) complete() error {
	if err := checkSchedule(c.Training.Schedule); err != nil {
		return fmt.Errorf("training.schedule must be a cron expression such as \"0 3 * * *\", or %s (%w)", ScheduleOff, err)
	}
	if c.Training.MinNewTraces < 1 {
		return errors.New("training.min_new_traces must be at least 1")
	}
	if c.KeepEvents != 0 && c.KeepEvents < Duration(24*time.Hour) {
		return fmt.Errorf("keep_events is %s, and must be at least a day: write 30d for a month, or leave it out to keep everything", c.KeepEvents)
	}
	c.Director = strings.ToLower(c.Director)
	if err := cmp.Or(c.completeStories(), c.completeExperiments(), c.completeBoards(), c.completeAnalysis()); err != nil {
		return err
	}
	if err := c.completeGoal(); err != nil {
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
