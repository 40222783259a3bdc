package importer

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Format says where another tool's export keeps the fields of an event. Its paths
// match in any letter case and with any word breaks, and lead into JSON held in text.
type Format struct {
	// Fields gives the paths that may hold each field. The first that has a value does.
	Fields map[string][]string `yaml:"fields"`
	// Guest holds the id that a player has before logging in. It is joined to theirs by an alias.
	Guest string `yaml:"guest"`
	// None lists what the tool writes for no session.
	None []string `yaml:"none"`
	// Types renames types of event.
	Types map[string]string `yaml:"types"`
	// Skip leaves out the records that have one of these values at a path.
	Skip map[string][]string `yaml:"skip"`
	// Pairs names lists of {"key":...,"value":...}, which are read as objects.
	Pairs []string `yaml:"pairs"`
	// Lift names objects whose members become fields. The first to give a name keeps it.
	Lift []string `yaml:"lift"`
	// Ignore lists paths to leave out.
	Ignore []string `yaml:"ignore"`
	// Columns are the headings by which to know the header of a table. With none, the export is JSON.
	Columns []string `yaml:"columns"`
}

//go:embed formats/*.yaml
var formats embed.FS

const formatNames = "ga4, firebase, gameanalytics, playfab, unity, amplitude"

// maxFormatBytes is far more than a mapping needs.
const maxFormatBytes = 64 << 10

// LoadFormat returns a built-in format by its name, or else reads a YAML file.
func LoadFormat(name string) (*Format, error) {
	builtIn := strings.NewReplacer("firebase", "ga4", "unityanalytics", "unity").Replace(foldKey(name))
	data, err := formats.ReadFile("formats/" + builtIn + ".yaml")
	if err != nil {
		data, err = os.ReadFile(name)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%q is neither a file nor a known format (%s)", name, formatNames)
	case err != nil:
		return nil, err
	case len(data) > maxFormatBytes:
		return nil, fmt.Errorf("%s is larger than %d KiB, so it is not a format's mapping", name, maxFormatBytes>>10)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	format := new(Format)
	if err := decoder.Decode(format); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return format, nil
}
