package eventfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/questlog/questlog/internal/dataio/rawjson"
	"github.com/questlog/questlog/internal/dataio/table"
)

// readList reads a list as JSON, or as items parted by "|". An item of quests is id:type.
func readList(field, cell string) (string, error) {
	if list, ok := rawjson.InPythonText(cell); ok {
		return list, nil
	}
	if cell[0] == '[' {
		return "", fmt.Errorf("%.60q is not a JSON list", cell)
	}
	items := strings.Split(cell, "|")
	for i, item := range items {
		item = strings.TrimSpace(item)
		if items[i] = rawjson.String(item); field != "quests" {
			continue
		}
		colon := strings.LastIndexByte(item, ':')
		if colon < 0 || strings.ContainsAny(item, ",;") {
			return "", errors.New(`write a board as [{"id":"wolves","type":"kill"},...] or as wolves:kill|well:build`)
		}
		items[i] = string(rawjson.Object{"id": rawjson.String(item[:colon]), "type": rawjson.String(item[colon+1:])}.Encode())
	}
	return "[" + strings.Join(items, ",") + "]", nil
}

// quoted returns text as JSON, or "" if it is empty.
func quoted(text string, err error) (string, error) {
	if text == "" {
		return "", err
	}
	return rawjson.String(text), err
}

func isSQLNull(cell string) bool { return strings.EqualFold(cell, "null") || cell == `\N` }

// UnreadableKey wraps a cell that could not be read, in the event that goes to
// rejects: {"time":{"_unreadable":"01/02/2027"}}. Left bare, a cell such as
// 1.23E+17 would pass for valid when the reject is sent again.
const UnreadableKey = "_unreadable"

func unreadable(cell string) string {
	return string(rawjson.Object{UnreadableKey: rawjson.String(cell)}.Encode())
}

// brokenRow is what goes to rejects for a row that cannot be made an event.
// It names the likely player, so that forgetting them erases it. In a row of the
// wrong width, any cell may belong to a column that is withheld.
func brokenRow(header *table.Reader, row table.Row, player string, withheld map[int]bool) []byte {
	kept := slices.Clone(row.Cells)
	shifted := row.Short || len(kept) != len(header.Columns)
	for i := range kept {
		if withheld[i] || (shifted && len(withheld) > 0) {
			kept[i] = ""
		}
	}
	cells, _ := json.Marshal(kept) // text always encodes
	fields := rawjson.Object{UnreadableKey: string(cells)}
	if player != "" {
		fields["player"] = rawjson.String(player)
	}
	return fields.Encode()
}
