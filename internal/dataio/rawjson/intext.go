package rawjson

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
)

// Opens reports text that starts as a list or an object does.
func Opens(text string) bool { return text != "" && (text[0] == '[' || text[0] == '{') }

// InText returns the list or object that a text holds as JSON, or as JSON with single quotes.
func InText(text string) (string, bool) {
	if !Opens(text) {
		return "", false
	}
	value, ok := compact(text)
	if !ok && !strings.ContainsAny(text, `"\`) {
		return compact(strings.ReplaceAll(text, "'", `"`))
	}
	return value, ok
}

// InPythonText is InText for a text that may also be a list or a dict as Python prints it.
func InPythonText(text string) (string, bool) {
	if value, ok := InText(text); ok || !Opens(text) {
		return value, ok
	}
	return compact(pythonToken.ReplaceAllStringFunc(text, fromPython))
}

func compact(text string) (string, bool) {
	var out bytes.Buffer
	err := json.Compact(&out, []byte(text))
	return out.String(), err == nil
}

var pythonToken = regexp.MustCompile(`'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\b(?:True|False|None|nan|NaN)\b`)

func fromPython(token string) string {
	switch token {
	case "True", "False":
		return strings.ToLower(token)
	case "None", "nan", "NaN":
		return "null"
	}
	var text strings.Builder
	for rest := token[1 : len(token)-1]; rest != ""; {
		c, _, tail, err := strconv.UnquoteChar(rest, token[0])
		if err != nil { // an escape of JSON's, such as \/
			return token
		}
		text.WriteRune(c)
		rest = tail
	}
	return String(text.String())
}
