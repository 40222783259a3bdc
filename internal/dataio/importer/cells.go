package importer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/questlog/questlog/internal/dataio/table"
)

// tally counts what a column's cells look like.
type tally struct {
	numbers, booleans, texts int
	bits                     int // numbers that are 0 or 1
	missing, dashes          int // cells with no value, and those of them that are a dash
	doubtful                 int // booleans that may be something else, such as F or ja
	codes                    int // numbers that a float would change, such as 007
	firstText                table.Row
}

func (t *tally) count(row table.Row, cell string) {
	if table.IsNull(cell) {
		if t.missing++; cell == "-" || cell == "–" || cell == "—" {
			t.dashes++
		}
		return
	}
	_, isBool := table.Bool(cell)
	switch {
	case isBool:
		t.booleans++
		if _, plain := table.PlainBool(cell); !plain || len(cell) == 1 {
			t.doubtful++
		}
	case table.IsNumber(cell):
		if t.numbers++; isBit(cell) {
			t.bits++
		} else if isCode(cell) {
			t.codes++
		}
	default:
		if t.texts++; t.texts == 1 {
			t.firstText = row
		}
	}
}

// isBit reports 0 and 1, also as pandas writes them in a column with a gap.
func isBit(cell string) bool {
	whole := withoutZeroFraction(cell)
	return whole == "0" || whole == "1"
}

// isCode reports digits with a leading zero, or more than a float64 holds.
func isCode(cell string) bool {
	return (len(cell) > 15 || (len(cell) > 1 && cell[0] == '0')) && strings.Trim(cell, "0123456789") == ""
}

func jsonNumber(x float64) string {
	if size := math.Abs(x); size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.FormatFloat(x, 'e', -1, 64)
	}
	return strconv.FormatFloat(x, 'f', -1, 64)
}

// readBool reads a cell of a column of booleans, where 0 and 1 are some too.
func readBool(cell string) (bool, error) {
	value, ok := table.Bool(cell)
	if !ok && !isBit(cell) {
		return false, fmt.Errorf("%.60q is neither true nor false", cell)
	}
	return value || cell[0] == '1', nil
}

var groupedDigits = regexp.MustCompile(`^[1-9]\d{0,2}(([,\pZ]\d{3})+|(\.\d{3}){1,2})$`)

// readKey reads an id that is often a whole number. Pandas writes 116 as 116.0
// once the column has a gap, and a spreadsheet may write 1,116.
func readKey(cell string) (string, error) {
	id, err := table.ID(cell)
	if err != nil || id == "" || id[0] < '0' || id[0] > '9' {
		return id, err
	}
	if groupedDigits.MatchString(id) {
		return "", fmt.Errorf("%q is an id written with thousands separators: export it again with this column formatted as text", cell)
	}
	return wholeID(id)
}

// rounding notices a column of ids that a spreadsheet has cut to 15 digits and
// filled up with zeros. No one id shows that, but a column with no exception does.
type rounding struct {
	first     table.Row
	ids       []string
	zeros     int // past the 15th digit, in ids
	disproved bool
}

// zerosOfProof would come about by chance once in a million.
const zerosOfProof = 6

func (r *rounding) observe(row table.Row, column int) {
	switch id := row.Cells[column]; {
	case r.disproved || len(id) <= 15 || !isCode(id):
	case strings.Trim(id[15:], "0") != "":
		r.disproved = true
	case r.zeros < zerosOfProof && !slices.Contains(r.ids, id):
		if r.ids, r.zeros = append(r.ids, id), r.zeros+len(id)-15; len(r.ids) == 1 {
			r.first = row
		}
	}
}

func (r *rounding) err(header *table.Reader, column int) error {
	if r.disproved || r.zeros < zerosOfProof {
		return nil
	}
	return header.CellError(r.first, column, fmt.Errorf(
		"%.60q and every other long id end in zeros, so a spreadsheet has rounded them: export them again with this column formatted as text", r.ids[0]))
}

// readJSON reads a list or an object, as JSON or as pandas prints it.
func readJSON(cell string) (string, bool) {
	if cell[0] != '[' && cell[0] != '{' {
		return "", false
	}
	var compact bytes.Buffer
	err := json.Compact(&compact, []byte(cell))
	if err != nil && !strings.ContainsAny(cell, `"\`) {
		err = json.Compact(&compact, []byte(strings.ReplaceAll(cell, "'", `"`)))
	}
	return compact.String(), err == nil
}

// readList reads a list as JSON, or as items parted by "|". An item of quests is id:type.
func readList(field, cell string) (string, error) {
	if list, ok := readJSON(cell); ok {
		return list, nil
	}
	if cell[0] == '[' {
		return "", fmt.Errorf("%.60q is not a JSON list", cell)
	}
	items := strings.Split(cell, "|")
	for i, item := range items {
		item = strings.TrimSpace(item)
		if items[i] = jsonString(item); field != "quests" {
			continue
		}
		colon := strings.LastIndexByte(item, ':')
		if colon < 0 || strings.ContainsAny(item, ",;") {
			return "", errors.New(`write a board as [{"id":"wolves","type":"kill"},...] or as wolves:kill|well:build`)
		}
		items[i] = string(object{"id": jsonString(item[:colon]), "type": jsonString(item[colon+1:])}.encode())
	}
	return "[" + strings.Join(items, ",") + "]", nil
}

// UnreadableKey wraps a cell that could not be read, in the event that goes to
// rejects: {"time":{"_unreadable":"01/02/2027"}}. Left bare, a cell such as
// 1.23E+17 would pass for valid when the reject is sent again.
const UnreadableKey = "_unreadable"

func unreadable(cell string) string { return string(object{UnreadableKey: jsonString(cell)}.encode()) }

// brokenRow is what goes to rejects for a row that cannot be made an event.
// It names the likely player, so that forgetting them erases it. In a row of the
// wrong width, any cell may belong to an ignored column.
func brokenRow(header *table.Reader, row table.Row, playerColumn int, ignored map[int]bool) []byte {
	kept := slices.Clone(row.Cells)
	shifted := row.Short || len(kept) != len(header.Columns)
	for i := range kept {
		if ignored[i] || (shifted && len(ignored) > 0) {
			kept[i] = ""
		}
	}
	cells, _ := json.Marshal(kept) // text always encodes
	fields := object{UnreadableKey: string(cells)}
	if playerColumn >= 0 && playerColumn < len(row.Cells) && len(row.Cells) > 1 {
		fields["player"] = jsonString(row.Cells[playerColumn])
	}
	return fields.encode()
}

// ignoredColumns finds the columns that the user asked to leave out.
func ignoredColumns(r *table.Reader, headings []string) (map[int]bool, error) {
	ignored := make(map[int]bool)
	for _, heading := range headings {
		i := r.Index(heading)
		if i < 0 {
			return nil, fmt.Errorf("--ignore names %q, and the columns are %q", heading, r.Columns)
		}
		for j, name := range r.Columns {
			if name == r.Columns[i] {
				ignored[j] = true
			}
		}
	}
	return ignored, nil
}
