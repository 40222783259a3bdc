package ink

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"unicode"
)

// fingerprint is the version that the loggers send: FNV-1a of the story's rules and not its text. A logger has only what its
// runtime writes of the story, so this takes just what is the same there as in the file: the numbers' whole parts, the strings
// that are plain ASCII, and of a path the name that it leads to.
func fingerprint(root []byte) string {
	h := fnv.New32a()
	var around []string // the names of the open containers, or ""
	last := ""
	for i := 0; i < len(root); i++ {
		start := i
		switch c := root[i]; {
		case c == '[':
			around, last = append(around, last), ""
		case c == ']':
			around, last = around[:len(around)-1], ""
		case c == ',':
			last = ""
		case c == '"':
			for i++; root[i] != '"'; i++ {
				if root[i] == '\\' {
					i++
				}
			}
			text := string(root[start+1 : i])
			h.Write([]byte(hashed(last, text, around)))
			last = text
		case c >= '0' && c <= '9':
			for root[i+1] >= '0' && root[i+1] <= '9' {
				i++
			}
			h.Write(root[start : i+1])
			for strings.IndexByte(".eE+-0123456789", root[i+1]) >= 0 {
				i++
			}
		}
	}
	return fmt.Sprintf("ink-%08x", h.Sum32())
}

// hashed gives what counts of a string that follows a key, or "". Runtimes spell a path to a container around it in several ways.
func hashed(key, text string, around []string) string {
	if key == "CNT?" || strings.HasPrefix(text, "^") || strings.ContainsFunc(text, func(r rune) bool { return r == '\\' || r > unicode.MaxASCII }) {
		return ""
	}
	if !slices.Contains([]string{"->", "->t->", "f()", "*", "^->"}, key) {
		return text
	}
	name := ""
	for step := range strings.SplitSeq(strings.TrimLeft(text, ".^"), ".") {
		if strings.Trim(step, "0123456789") == "" {
			break
		}
		if name = step; text[0] == '.' {
			break // a runtime may add the label that this one begins with
		}
	}
	if slices.Contains(around, name) {
		return ""
	}
	return name
}
