package table

import (
	"fmt"
	"regexp"
	"strings"
)

// IsNull reports whether cell is empty, or is how R, pandas, SQL or a
// spreadsheet writes a missing value.
func IsNull(cell string) bool {
	if len(cell) > len("(not set)") {
		return false
	}
	switch strings.ToLower(cell) {
	case "", "na", "n/a", "#n/a", "<na>", "nan", "null", "(null)", "none", `\n`, "-", "–", "—", "(not set)":
		return true
	}
	return false
}

// Bool is [PlainBool] with yes and no in other languages. It suits a column that is
// expected to hold booleans: elsewhere "ja" may be a language, and "SI" a country.
func Bool(cell string) (value, ok bool) {
	switch strings.ToLower(cell) {
	case "oui", "ja", "si", "sí", "sì", "sim", "tak", "ano", "da", "igen", "evet", "kyllä", "ya", "да", "так", "はい", "是", "예", "네":
		return true, true
	case "non", "nein", "nee", "nej", "nei", "não", "nao", "nie", "ne", "nu", "nem", "hayır", "hayir", "ei", "tidak", "нет", "ні", "いいえ", "否", "아니요", "아니오":
		return false, true
	}
	return PlainBool(cell)
}

// PlainBool reads true and false, yes and no, and what spreadsheets in the larger
// European languages write for the first pair, in any letter case.
func PlainBool(cell string) (value, ok bool) {
	switch strings.ToLower(cell) {
	case "true", "t", "yes", "y", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "истина":
		return true, true
	case "false", "f", "no", "n", "falsch", "faux", "falso", "onwaar", "ложь":
		return false, true
	}
	return false, false
}

var (
	scientific   = regexp.MustCompile(`^\d([.,]\d+)?[eE]\+\d+$`)
	formulaError = regexp.MustCompile(`^(#(REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!)|#{4,})$`)
	noResult     = regexp.MustCompile(`^(#[¡¿]?[\p{Lu}/0.]+[!?]|#(N/[BD]|NV|Н/Д)|Err:\d{3}|[-+]?(?i:inf|infinity))$`)
)

// IsFailedFormula reports what a spreadsheet, in any language, or pandas writes
// for a calculation that has no result, such as #DIV/0! or inf.
func IsFailedFormula(cell string) bool {
	return cell != "" && (cell[0] < '0' || cell[0] > '9') && noResult.MatchString(cell)
}

// ID reads an identifier, and returns "" for a missing one. It refuses one
// that a spreadsheet took for a number and rounded, since different ids then
// look alike. "None" is a name: control groups are often called so.
func ID(cell string) (string, error) {
	switch {
	case IsNull(cell) && !strings.EqualFold(cell, "none"):
		return "", nil
	case strings.Contains(cell, "+") && scientific.MatchString(cell):
		return "", fmt.Errorf("%s is a long id that a spreadsheet has rounded: export it again with this column formatted as text", quote(cell))
	case cell[0] == '#' && formulaError.MatchString(cell):
		return "", fmt.Errorf("%s is a spreadsheet error, not an id", quote(cell))
	}
	return cell, nil
}
