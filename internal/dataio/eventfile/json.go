package eventfile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/internal/dataio/jsonrecord"
	"github.com/questlog/questlog/internal/dataio/mapping"
	"github.com/questlog/questlog/internal/dataio/parquetfile"
	"github.com/questlog/questlog/internal/dataio/source"
	"github.com/questlog/questlog/internal/dataio/table"
)

// headBytes is how much of a file of JSON is looked at to learn its shape.
const headBytes = 256 << 10

// MissingFieldsError reports that a file's records keep the fields of an event under other names.
type MissingFieldsError struct {
	// Missing is what none of the first records has, and Found is what the first one has.
	Missing, Found []string
}

func (e *MissingFieldsError) Error() string {
	return fmt.Sprintf("no field named %s: the first record has %s", table.List(e.Missing, " or "), table.List(e.Found, ", "))
}

// fieldSurvey finds out from a file's first records whether they can be events.
type fieldSurvey struct {
	mapping *mapping.Mapping
	missing []string
	first   []string
	records int
}

// fewRecords of JSON are refused one by one, like any bad records.
const fewRecords = 3

func (r *Reader) newFieldSurvey() *fieldSurvey {
	return &fieldSurvey{mapping: r.mapping, missing: slices.Clone(mapping.Required)}
}

var errSurveyed = errors.New("the survey has seen enough")

// surveyRecords is how many are looked at, unless there is cause to look further.
const surveyRecords = 1000

func isObject(text []byte) bool { return len(text) > 0 && text[0] == '{' && gjson.ValidBytes(text) }

func (s *fieldSurvey) observe(text []byte) error {
	if !isObject(text) {
		return nil
	}
	record, err := s.mapping.Parse(string(text))
	if err != nil {
		return nil //nolint:nilerr // it is refused when it is read
	}
	if s.records++; s.records == 1 {
		s.first = record.Names()
	}
	s.missing = slices.DeleteFunc(s.missing, func(field string) bool { return s.mapping.Gives(record, field) })
	if len(s.missing) == 0 || s.records == surveyRecords {
		return errSurveyed
	}
	return nil
}

// err refuses the file, so that a wrong flag does not fill the rejects.
func (s *fieldSurvey) err() error {
	if len(s.missing) == 0 || s.records == 0 {
		return nil
	}
	missing := &MissingFieldsError{Found: s.first}
	for _, field := range s.missing {
		missing.Missing = append(missing.Missing, s.mapping.Path(field))
	}
	return missing
}

// checkIgnored reads a file's first records and, if they make an --ignore seem mistyped, as many as it takes to know.
func (r *Reader) checkIgnored(first, all func(visit func(text []byte) error) error) error {
	check, records := r.mapping.NewIgnoreCheck(), 0
	if check.Done() {
		return nil
	}
	observe := func(text []byte) error {
		if records++; isObject(text) {
			check.Observe(string(text))
		}
		if check.Done() || records >= surveyRecords && check.Err() == nil {
			return errSurveyed
		}
		return nil
	}
	if _ = first(observe); check.Err() == nil { // an error is met again when the file is sent
		return nil
	}
	if err := all(observe); err != nil && !errors.Is(err, errSurveyed) {
		return errors.Join(check.Err(), err)
	}
	return check.Err()
}

func (r *Reader) readJSON(file *source.File, out *numberer) error {
	text, err := table.Text(file.Preview(), r.opts.Encoding)
	if err != nil {
		return err
	}
	var head strings.Builder
	_, _ = io.CopyN(&head, text, headBytes) // an error is met again below
	each := jsonrecord.Each
	if isBatch(r.mapping, head.String()) {
		each = func(src io.Reader, visit func(jsonrecord.Record) error) error {
			return eachInBatches(r.mapping, src, visit)
		}
	}
	inHead := func(visit func([]byte) error) error {
		return each(strings.NewReader(head.String()), func(record jsonrecord.Record) error { return visit(record.Text) })
	}
	survey := r.newFieldSurvey()
	_ = inHead(survey.observe) // the head may be cut anywhere
	if err := survey.err(); err != nil && survey.records > fewRecords {
		return err
	}
	err = r.checkIgnored(inHead, func(visit func([]byte) error) error {
		whole, err := file.Check()
		if err == nil {
			whole, err = table.Text(whole, r.opts.Encoding)
		}
		if err != nil {
			return err
		}
		return each(whole, func(record jsonrecord.Record) error { return visit(record.Text) })
	})
	if err != nil {
		return err
	}
	if text, err = table.Text(file.Pass(source.Sending), r.opts.Encoding); err != nil {
		return err
	}
	j := r.newRecords(out)
	return j.finish(each(text, j.read))
}

func (r *Reader) readParquet(file *source.File, out *numberer) error {
	each := func(visit func([]byte) error) error {
		_, err := file.EachParquetRow(source.Checking, func(row parquetfile.Row) error { return visit(row.Object()) })
		return err
	}
	survey := r.newFieldSurvey()
	if err := each(survey.observe); !errors.Is(err, errSurveyed) && err != nil {
		return err
	}
	if err := survey.err(); err != nil {
		return err
	}
	if err := r.checkIgnored(each, each); err != nil {
		return err
	}
	j := r.newRecords(out)
	notes, err := file.EachParquetRow(source.Sending, func(row parquetfile.Row) error {
		return j.read(jsonrecord.Record{Line: row.Number, Text: row.Object()})
	})
	out.Note(notes...)
	return j.finish(err)
}
