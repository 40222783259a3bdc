package table_test

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"pgregory.net/rapid"

	"github.com/questlog/questlog/internal/dataio/table"
)

var wanted = table.Options{Columns: []string{"player", "variant"}}

// readAll returns the player, variant and spend of every row, or the first error.
func readAll(data string, opts table.Options) ([][]string, error) {
	r, err := table.NewReader(strings.NewReader(data), opts)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	var rows [][]string
	for {
		row, err := r.Next()
		if errors.Is(err, io.EOF) {
			return rows, nil
		}
		if err != nil {
			return rows, err
		}
		var cells []string
		for _, name := range []string{"player", "variant", "total spend"} {
			if i := r.Index(name); i >= 0 {
				cells = append(cells, row.Cells[i])
			}
		}
		rows = append(rows, cells)
	}
}

func gzipped(data string) string {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestCompression)
	_, _ = io.WriteString(w, data)
	_ = w.Close()
	return out.String()
}

func utf16LE(text string) string {
	out := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(text)) {
		out = append(out, byte(unit), byte(unit>>8))
	}
	return string(out)
}

const clean = "player,variant,total_spend\nZoë,a,12\np2,b,\n"

var savedForms = map[string]string{
	"clean":             clean,
	"semicolons":        strings.ReplaceAll(clean, ",", ";"),
	"tabs":              strings.ReplaceAll(clean, ",", "\t"),
	"pipes":             strings.ReplaceAll(clean, ",", "|"),
	"sep line":          "sep=;\n" + strings.ReplaceAll(clean, ",", ";"),
	"byte-order mark":   "\ufeff" + clean,
	"UTF-16":            utf16LE(strings.ReplaceAll(clean, ",", "\t")),
	"late UTF-8":        strings.Repeat("\n", 5000) + clean,
	"a cell of HTML":    "player,variant,total_spend,note\nZoë,a,12,<meta charset=iso-8859-1>\np2,b,,\n",
	"accents apart":     strings.ReplaceAll(clean, "ë", "e\u0308"),
	"CRLF":              strings.ReplaceAll(clean, "\n", "\r\n"),
	"CR":                strings.ReplaceAll(clean, "\n", "\r"),
	"gzip":              gzipped(clean),
	"no last line end":  strings.TrimSpace(clean),
	"headings as words": " PLAYER ,Variant,Total Spend\nZoë,a,12\np2,b,\n",
	"camel case":        "player,variant,totalSpend\nZoë,a,12\np2,b,\n",
	"padding":           "player, variant, total_spend\n Zoë\u00a0, \"a\", 12\np2\x00, b, \n",
	"blank rows":        "\n,,\nplayer,variant,total_spend\n\nZoë,a,12\n  \n,,\np2,b,\n,,\n",
	"title rows":        "Playtest; \"final\", January\nExported,by,our,analytics,tool\n\n" + clean,
	"comments":          "# export\nplayer,variant,total_spend\nZoë,a,12\n# page 2\np2,b,\n",
	"totals":            clean + "Grand Total,,12\n,Average,6\n",
	"joined files":      "player,variant,total_spend\nZoë,a,12\n\ufeffplayer,variant,total_spend\np2,b,\n",
	"joined, reordered": "player,variant,total_spend\nZoë,a,12\n,totalSpend,Variant,Player,\n0,,b,p2\n,12,,Total\n",
	"index column":      ",player,variant,total_spend\n0,Zoë,a,12\n1,p2,b,\n",
	"last separator":    strings.ReplaceAll(clean, "\n", ",\n"),
	"short row":         "player,variant,total_spend\nZoë,a,12\np2,b\n",
	"other order":       "total_spend,variant,player\n12,a,Zoë\n,b,p2\n",
	"formula guard":     "player,variant,total_spend\n=\"Zoë\",a,12\n\"=\"\"p2\"\"\",b,\n",
}

func TestSavedFormsGiveTheSameRows(t *testing.T) {
	want := [][]string{{"Zoë", "a", "12"}, {"p2", "b", ""}}
	for name, data := range savedForms {
		if got, err := readAll(data, wanted); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, want)
		}
	}
}

func TestTextThatResemblesStructureIsKept(t *testing.T) {
	got, err := readAll("player,variant\nTotal,a\nthe 5\" sword,b\n\"x\r\ny\",\"a,b\"\n# 1,b\n", wanted)
	want := [][]string{{"Total", "a"}, {`the 5" sword`, "b"}, {"x\ny", "a,b"}, {"# 1", "b"}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestJoinedTablesAreReadInTheOrderOfTheirOwnHeader(t *testing.T) {
	got, err := readAll("player,variant,total_spend,rounds\np1,a,1000,3\nplayer,variant,rounds,total_spend\np2,b,5,3000\n", wanted)
	if want := [][]string{{"p1", "a", "1000"}, {"p2", "b", "3000"}}; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestOnlyExcelsPaddingMakesADashZero(t *testing.T) {
	for row, want := range map[string]string{"p1,a, -   ": "0", "p1,a,-": "-", "p1,a, - ": "-", "p1  ,a  ,-   ": "-"} {
		if got, err := readAll("player,variant,total_spend\n"+row, wanted); err != nil || got[0][2] != want {
			t.Errorf("%q: got %q, %v; want %q", row, got, err, want)
		}
	}
}

func TestNamedEncoding(t *testing.T) {
	got, err := readAll("player,variant\n\xc8\xe2\xe0\xed,a\n", table.Options{Columns: wanted.Columns, Encoding: "windows-1251"})
	if err != nil || got[0][0] != "Иван" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestUnusedColumnMayBeRepeated(t *testing.T) {
	got, err := readAll("seen,player,Seen,variant\n1,p,2,a\nvariant,seen,seen,player\nb,3,4,q\n", table.Options{Columns: wanted.Columns, Unused: []string{"seen"}})
	if want := [][]string{{"p", "a"}, {"q", "b"}}; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	zipped := gzipped(clean)
	for _, c := range []struct{ name, data, want string }{
		{"empty", "\n\n", "the file is empty"},
		{"missing column", "Report\nplayer;group\np1;a\n", `no column named "variant": the header (row 2) has "player", "group"`},
		{"repeated column", "player,variant,Player\n", `columns 1 and 3 are both named "player"`},
		{"shifted cells", clean + "p3,a,1,5\n", `row 4: cell 4 ("5") has no heading`},
		{"joined, wider", clean + "player,variant,total_spend,level\n", `row 4 is a second header, and adds the column "level"`},
		{"joined, narrower", clean + "variant,player\n", `row 4 is a second header, and lacks the column "total_spend"`},
		{"lost quote", clean + "\n\"p3,a,1\np4,b,2\n", "row 5: a quoted cell is not closed, or has text after its closing quote, and takes in the lines up to 6"},
		{"other script", "player,variant\n\xc8\xe2\xe0\xed,a\n", "line 2: the text is not UTF-8"},
		{"bad heading", "player,variant,d\xe9pense\n", "line 1: the text is not UTF-8"},
		{"mixed encodings", clean + strings.Repeat("\n", 2000) + "Zo\xeb,a,1\n", "line 2004: the text is not UTF-8"},
		{"unmarked UTF-16", utf16LE("player,variant\n")[2:], "UTF-16 with no byte-order mark"},
		{"old workbook", "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "old .xls workbook"},
		{"cut gzip", zipped[:len(zipped)-9], "cut short"},
		{"wide header", "player,variant" + strings.Repeat(",x", table.MaxColumns), "the header has 2002 columns; the limit is 2000"},
	} {
		if _, err := readAll(c.data, wanted); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
}

func TestReadingGoesOnAfterABrokenRow(t *testing.T) {
	r, err := table.NewReader(iotest.OneByteReader(strings.NewReader("player,variant\r\n\"p1\"x,a\r\n\r\np2,b\r\n")), wanted)
	if err != nil {
		t.Fatal(err)
	}
	var rowErr *table.RowError
	if row, err := r.Next(); !errors.As(err, &rowErr) || rowErr.Row != 2 || row.Cells[0] != `"p1"x,a` {
		t.Errorf("broken row: got %+v, %v", row, err)
	}
	if row, err := r.Next(); err != nil || row.Number != 4 || row.Cells[0] != "p2" {
		t.Errorf("next row: got %+v, %v", row, err)
	}
}

func TestRowSizeLimit(t *testing.T) {
	row := strings.Repeat("p", table.MaxRowBytes-2) + ",a\n"
	if got, err := readAll("player,variant\n"+row+"p2,b\n", wanted); err != nil || len(got) != 2 {
		t.Errorf("at the limit: got %d rows, %v", len(got), err)
	}
	for _, past := range []string{"p" + row, "\"" + strings.Repeat("p1,a\n", table.MaxRowBytes)} {
		if _, err := readAll("player,variant\n"+past, wanted); err == nil || !strings.Contains(err.Error(), "row 2 is longer") {
			t.Errorf("past the limit: got %v", err)
		}
	}
}

func TestTitleRowLimit(t *testing.T) {
	titles := strings.Repeat("title\n", table.MaxTitleRows)
	if _, err := readAll(titles+clean, wanted); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	var missing *table.MissingColumnsError
	if _, err := readAll("title\n"+titles+clean, wanted); !errors.As(err, &missing) {
		t.Errorf("past the limit: got %v", err)
	}
}

func TestUnzippedSizeLimit(t *testing.T) {
	mebibyte := gzipped(strings.Repeat("\n", 1<<20)) // gzip members may follow one another
	for mebibytes, refused := range map[int]bool{table.GzipAllowance >> 20: false, 4096: true} {
		in, err := table.Unzip(strings.NewReader(strings.Repeat(mebibyte, mebibytes)))
		if err != nil {
			t.Fatal(err)
		}
		n, err := io.Copy(io.Discard, in)
		if (err != nil) != refused || n > 2*table.GzipAllowance {
			t.Errorf("%d MiB: read %d bytes, error %v", mebibytes, n, err)
		}
	}
}

func TestWrittenCellsAreReadBack(t *testing.T) {
	cell := rapid.StringMatching(`[a-cé]([a-cé,;|"\t\n =#]{0,8}[a-cé])?`)
	rapid.Check(t, func(t *rapid.T) {
		rows := rapid.SliceOfN(rapid.SliceOfN(cell, 2, 2), 1, 5).Draw(t, "rows")
		var file strings.Builder
		w := csv.NewWriter(&file)
		w.Comma = rapid.SampledFrom([]rune(",;\t|")).Draw(t, "separator")
		w.UseCRLF = rapid.Bool().Draw(t, "crlf")
		if err := w.WriteAll(append([][]string{wanted.Columns}, rows...)); err != nil {
			t.Fatal(err)
		}
		if got, err := readAll(file.String(), wanted); err != nil || !reflect.DeepEqual(got, rows) {
			t.Fatalf("%q: got %q, %v", file.String(), got, err)
		}
	})
}
