package chdb

import (
	"bytes"
	_ "embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"text/template"

	"github.com/google/renameio/v2/maybe"
)

//go:embed settings.xml
var settingsText string

var settings = template.Must(template.New("").Parse(settingsText))

// analystSettings are those that clients and dashboards set by themselves, and some that shape a result.
var analystSettings = []string{
	"cast_string_to_dynamic_use_inference", "date_time_input_format", "date_time_output_format", "enable_http_compression",
	"http_headers_progress_interval_ms", "join_use_nulls", "limit", "log_comment", "max_block_size", "max_execution_time",
	"max_result_bytes", "max_result_rows", "offset", "output_format_arrow_string_as_string",
	"output_format_json_quote_64bit_integers", "result_overflow_mode", "send_progress_in_http_headers", "session_timezone",
}

// noFileFunction takes the name of the function file, with which this engine lets any user read any file, grant or no grant.
// A function of the user's comes before a built-in one, if it is loaded from disk. The table function file is checked, and stays.
const noFileFunction = "CREATE FUNCTION file AS path -> throwIf(1, 'the function file is turned off: use the table function')\n"

// prepareFolder writes the engine's config. It writes nothing that is there already, so that an engine can restart on a full disk.
func prepareFolder(options Options) error {
	var ours bytes.Buffer
	err := settings.Execute(&ours, struct {
		Options
		SecretHeader, SecretVariable, Backups string
		AnalystSettings                       []string
	}{options, secretHeader, secretVariable, filepath.Dir(options.Dir) + "-backups", analystSettings})
	if err != nil {
		return err
	}
	err = errors.Join(
		ensureFile(filepath.Join(options.Dir, "config.d", "questlog.xml"), ours.Bytes()),
		ensureFile(filepath.Join(options.Dir, "user_defined", "function_file.sql"), []byte(noFileFunction)))
	if err != nil {
		return err
	}
	theirs := filepath.Join(options.Dir, "config.xml")
	if _, err := os.Stat(theirs); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return maybe.WriteFile(theirs, []byte("<clickhouse/>\n"), 0o600)
}

func ensureFile(path string, content []byte) error {
	if there, _ := os.ReadFile(path); bytes.Equal(there, content) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return maybe.WriteFile(path, content, 0o600)
}

// removeUnfinished deletes what earlier releases could leave: results on their way to a client, and definitions
// that a full disk left empty. The engine would not start on one, and its statement, never acknowledged, is run again.
func removeUnfinished(dir string) error {
	folder := os.DirFS(dir)
	tables, _ := fs.Glob(folder, "store/*/*/*.sql") // the patterns are valid
	databases, _ := fs.Glob(folder, "metadata/*.sql")
	for _, name := range append(tables, databases...) {
		if info, err := fs.Stat(folder, name); err == nil && info.Size() == 0 {
			if err := os.Remove(filepath.Join(dir, name)); err != nil {
				return err
			}
		}
	}
	return os.RemoveAll(filepath.Join(dir, "results"))
}
