package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"
)

// A workbook is a zip archive, so unlike text it is held in memory while it is
// read. Its large sheets are unzipped to temporary files.
const (
	MaxWorkbookBytes         = 128 << 20
	MaxUnzippedWorkbookBytes = 1 << 30
)

func (r *Reader) openWorkbook(in io.Reader, opts Options) error {
	zipped, err := io.ReadAll(io.LimitReader(in, MaxWorkbookBytes+1))
	if err != nil {
		return err
	}
	if len(zipped) > MaxWorkbookBytes {
		return fmt.Errorf("the workbook is larger than %d MiB: save it as CSV", MaxWorkbookBytes>>20)
	}
	archive, err := OpenZip(bytes.NewReader(zipped), int64(len(zipped)))
	switch {
	case err != nil:
		return err
	case !archive.IsWorkbook():
		return errors.New("this is a zip archive, and not an xlsx workbook: unpack it")
	case !opts.Reread:
		if err := archive.checkWorkbook(); err != nil {
			return err
		}
	}
	file, err := excelize.OpenReader(bytes.NewReader(zipped), excelize.Options{UnzipSizeLimit: MaxUnzippedWorkbookBytes})
	if err != nil {
		return fmt.Errorf("cannot read this zip archive as an xlsx workbook: %w", err)
	}
	sheet, err := openSheet(file, opts)
	if err != nil {
		return errors.Join(err, file.Close())
	}
	r.rows, r.origin = sheet, workbook
	return nil
}

func openSheet(file *excelize.File, opts Options) (*sheetRecords, error) {
	if len(file.GetSheetList()) == 0 {
		return nil, errors.New("this is not an xlsx workbook: save it as .xlsx or CSV")
	}
	properties, err := file.GetWorkbookProps()
	if err != nil {
		return nil, err
	}
	if err := showValues(file); err != nil {
		return nil, err
	}
	name, err := chooseSheet(file, opts)
	if err != nil {
		return nil, err
	}
	rows, err := file.Rows(name)
	if err != nil {
		return nil, err
	}
	sheet := &sheetRecords{file: file, rows: rows, epoch: epoch1900}
	if properties.Date1904 != nil && *properties.Date1904 {
		sheet.epoch = epoch1904
	}
	return sheet, nil
}

// chooseSheet returns the sheet asked for, or the one visible sheet that has
// the wanted columns.
func chooseSheet(file *excelize.File, opts Options) (string, error) {
	names := file.GetSheetList()
	if opts.Sheet != "" {
		if i, err := file.GetSheetIndex(opts.Sheet); err != nil || i < 0 {
			return "", fmt.Errorf("no sheet named %q: the workbook has %s", opts.Sheet, List(names, ", "))
		}
		return opts.Sheet, nil
	}
	var best header
	var matches []string
	for _, name := range names {
		if visible, err := file.GetSheetVisible(name); err != nil || !visible {
			continue
		}
		rows, err := file.Rows(name)
		if err != nil {
			return "", err
		}
		h, err := findHeader(&sheetRecords{rows: rows}, opts)
		if err := errors.Join(err, rows.Close()); err != nil {
			return "", fmt.Errorf("sheet %q: %w", name, err)
		}
		if h.complete() {
			matches = append(matches, name)
		}
		if h.betterThan(best) {
			best = h
		}
	}
	switch len(matches) {
	case 0:
		return "", best.err()
	case 1:
		return matches[0], nil
	}
	return "", &SheetChoiceError{Sheets: matches}
}

// SheetChoiceError reports that several sheets have the columns asked for.
type SheetChoiceError struct{ Sheets []string }

func (e *SheetChoiceError) Error() string {
	return fmt.Sprintf("sheets %s each hold such a table", List(e.Sheets, " and "))
}

// dateMark opens a date cell's serial number. It is a private-use character.
const dateMark = "\ue000"

// showValues replaces the workbook's number formats, which round and localise,
// with ones that show a cell's whole value. Times of day and durations keep
// theirs, so that they never pass for plain numbers.
func showValues(file *excelize.File) error {
	if file.Styles == nil || file.Styles.CellXfs == nil {
		return nil
	}
	formats := make([]string, len(file.Styles.CellXfs.Xf))
	for i := range formats {
		if style, err := file.GetStyle(i); err == nil {
			formats[i] = formatCode(style)
		}
	}
	serialFormat := `"` + dateMark + `"0.0000000000`
	serialStyle, err := file.NewStyle(&excelize.Style{CustomNumFmt: &serialFormat})
	if err != nil {
		return err
	}
	styles := file.Styles.CellXfs.Xf
	for i, code := range formats {
		switch {
		case strings.ContainsAny(code, "yd"):
			styles[i].NumFmtID = styles[serialStyle].NumFmtID
		case !strings.ContainsAny(code, "hs"):
			// An id that no format has: excelize then returns the value itself.
			styles[i].NumFmtID = new(-1)
		}
	}
	return nil
}

// formatLiterals matches the parts of a number format that are shown as they
// are, and colours, locales and conditions.
var formatLiterals = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]hms][^\]]*\]|general|standard`)

// formatCode returns the placeholders of a style's number format. Built-in
// formats are numbered in ECMA-376 part 1, section 18.8.30.
func formatCode(style *excelize.Style) string {
	switch id := style.NumFmt; {
	case style.CustomNumFmt != nil:
		return formatLiterals.ReplaceAllString(strings.ToLower(*style.CustomNumFmt), "")
	case id >= 14 && id <= 17, id == 22, id >= 27 && id <= 31, id == 36, id >= 50 && id <= 58:
		return "ymd"
	case id >= 18 && id <= 21, id >= 32 && id <= 35, id >= 45 && id <= 47:
		return "hms"
	}
	return ""
}

type sheetRecords struct {
	file   *excelize.File
	rows   *excelize.Rows
	epoch  time.Time
	number int
}

func (s *sheetRecords) next() (Row, error) {
	if !s.rows.Next() {
		if err := s.rows.Error(); err != nil {
			return Row{}, err
		}
		return Row{}, io.EOF
	}
	s.number++
	cells, err := s.rows.Columns()
	if err != nil {
		return Row{}, fmt.Errorf("row %d: %w", s.number, err)
	}
	size := 0
	for i, cell := range cells {
		size += len(cell)
		if serial, ok := strings.CutPrefix(cell, dateMark); ok {
			if days, err := strconv.ParseFloat(serial, 64); err == nil {
				cells[i] = fromSerial(s.epoch, days).Format("2006-01-02 15:04:05.999")
			}
		}
	}
	if size > MaxRowBytes {
		return Row{}, fmt.Errorf("row %d is longer than %d bytes", s.number, MaxRowBytes)
	}
	return Row{Number: s.number, Cells: cells}, nil
}

func (s *sheetRecords) close() error { return errors.Join(s.rows.Close(), s.file.Close()) }
