package table_test

import (
	"archive/zip"
	"errors"
	"io/fs"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/questlog/questlog/internal/dataio/table"
)

// workbook has a title, a header in row 3, and value in C4 under style.
func workbook(tb testing.TB, value any, style excelize.Style, edit func(*excelize.File) error) string {
	tb.Helper()
	f := excelize.NewFile()
	id, err := f.NewStyle(&style)
	if edit != nil {
		err = errors.Join(err, edit(f))
	}
	var out strings.Builder
	err = errors.Join(err,
		f.SetCellValue("Sheet1", "A1", "January playtest"),
		f.SetSheetRow("Sheet1", "A3", &[]any{"Player", "Variant", "Total spend"}),
		f.SetSheetRow("Sheet1", "A4", &[]any{116, "a", value}),
		f.SetCellStyle("Sheet1", "C4", "C4", id),
		f.Write(&out))
	if err != nil {
		tb.Fatal(err)
	}
	return out.String()
}

func TestWorkbookCellsGiveTheirValueWhateverTheirFormat(t *testing.T) {
	custom := func(code string) excelize.Style { return excelize.Style{CustomNumFmt: &code} }
	for _, c := range []struct {
		value any
		style excelize.Style
		want  string
	}{
		{1234.5678, excelize.Style{NumFmt: 3}, "1234.5678"},
		{-1234.5678, custom(`#,##0.0 "days";[Red]\-0`), "-1234.5678"},
		{1234567890123, excelize.Style{Font: &excelize.Font{Bold: true}}, "1234567890123"},
		{0.456, excelize.Style{NumFmt: 9}, "0.456"},
		{true, excelize.Style{}, "TRUE"},
		{76561197960287930, excelize.Style{}, "7.65611979602879E+16"},
		{"76561197960287930", excelize.Style{NumFmt: 49}, "76561197960287930"},
		// Excel shows day 46396 as 9 January 2027.
		{46396.75, excelize.Style{NumFmt: 14}, "2027-01-09 18:00:00"},
		{46396 + 1.25/86400, custom(`[$-407]dd/mm/yy;@`), "2027-01-09 00:00:01.25"},
		{"not yet", excelize.Style{NumFmt: 14}, "not yet"},
		{0.0625, custom("[h]:mm:ss"), "1:30:00"},
	} {
		got, err := readAll(workbook(t, c.value, c.style, nil), wanted)
		if want := [][]string{{"116", "a", c.want}}; err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%v: got %q, %v; want %q", c.value, got, err, want)
		}
	}
}

func TestWorkbookThatCountsFrom1904(t *testing.T) {
	data := workbook(t, time.Date(2027, 1, 9, 18, 4, 11, 0, time.UTC), excelize.Style{NumFmt: 22}, func(f *excelize.File) error {
		return f.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: new(true)})
	})
	if got, err := readAll(gzipped(data), wanted); err != nil || got[0][2] != "2027-01-09 18:04:11" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestSheetIsFoundByItsColumnsOrAskedFor(t *testing.T) {
	second := func(header ...any) string {
		return workbook(t, 1, excelize.Style{}, func(f *excelize.File) error {
			_, err := f.NewSheet("Other")
			return errors.Join(err, f.SetSheetRow("Other", "A1", &header), f.SetSheetRow("Other", "A2", &[]any{"p9", "b"}))
		})
	}
	if got, err := readAll(second("notes"), wanted); err != nil || got[0][0] != "116" {
		t.Errorf("one table: got %q, %v", got, err)
	}
	both := second("player", "variant")
	var choice *table.SheetChoiceError
	if _, err := readAll(both, wanted); !errors.As(err, &choice) {
		t.Errorf("two tables: got %v", err)
	}
	if got, err := readAll(both, table.Options{Columns: wanted.Columns, Sheet: "other"}); err != nil || got[0][0] != "p9" {
		t.Errorf("named sheet: got %q, %v", got, err)
	}
}

// edited returns a workbook with the first old in one of its parts replaced.
func edited(t *testing.T, part, old, replacement string) string {
	t.Helper()
	data := workbook(t, 1, excelize.Style{}, nil)
	archive, err := zip.NewReader(strings.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	w := zip.NewWriter(&out)
	for _, file := range archive.File {
		content, readErr := fs.ReadFile(archive, file.Name)
		if file.Name == part {
			content = []byte(strings.Replace(string(content), old, replacement+old, 1))
		}
		entry, createErr := w.Create(file.Name)
		if err := errors.Join(readErr, createErr); err != nil {
			t.Fatal(err)
		}
		_, _ = entry.Write(content) // Close reports it
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestDamagedOrOversizedWorkbookIsRefused(t *testing.T) {
	const sheet = "xl/worksheets/sheet1.xml"
	for _, c := range []struct{ part, before, text, want string }{
		{sheet, "116", "\x01", "damaged in row 4"},
		{"xl/sharedStrings.xml", "Variant", "\x01", "damaged"},
		{sheet, "116", strings.Repeat("1", 9<<20), "too long"},
		{sheet, "116", strings.Repeat("<a>", 1000), "nested"},
		{"xl/styles.xml", "</cellXfs>", strings.Repeat("<xf/>", 600_000), "too many"},
	} {
		if _, err := readAll(edited(t, c.part, c.before, c.text), wanted); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s with %.10q: got %v, want %q", c.part, c.text, err, c.want)
		}
	}
}

func TestZipBombIsRefusedUnread(t *testing.T) {
	var bomb strings.Builder
	w := zip.NewWriter(&bomb)
	_, err := w.CreateRaw(&zip.FileHeader{Name: "xl/styles.xml", UncompressedSize64: 500 << 20})
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := readAll(bomb.String(), wanted); err == nil || !strings.Contains(err.Error(), "unzips to more than") {
		t.Errorf("got %v", err)
	}
}
