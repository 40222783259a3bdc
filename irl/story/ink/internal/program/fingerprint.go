package program

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/ink/internal/value"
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

// digest hashes the rules, the choices and the tags. Other text is left out.
func (p *Program) digest(s *story.Story) string {
	h := sha256.New()
	for address, in := range p.Code {
		switch {
		case in.Op == OpConstant:
			fmt.Fprintf(h, "%d %q;", p.Constants[in.Arg].Kind, p.Print(p.Constants[in.Arg]))
		case in.Op == OpChoice:
			fmt.Fprintf(h, "%d %s;", p.Points[in.Arg].Flags, s.Passages[max(0, in.In.Passage)].Name)
		case in.IsDivert() && in.Flags&Indirect == 0 || in.Op == OpAddress || in.Op == OpReadCount:
			fmt.Fprintf(h, "%d %d %d;", in.Op, in.Flags&^(External|TextOnly), p.Targets[in.Arg].Address)
		case in.Op != OpText || p.InString[address]:
			fmt.Fprintf(h, "%d %d %q;", in.Op, in.Arg, in.Text)
		}
	}
	// A single result of an external is hashed as a value, and all else that the config says as JSON.
	single, rest := map[string]value.Value{}, p.Game.config
	rest.Externals, rest.Jumps, rest.Borrowed = maps.Clone(rest.Externals), nil, false
	for name, result := range rest.Externals {
		if _, isList := result.([]any); !isList {
			single[name] = value.FromJSON(result)
			delete(rest.Externals, name)
		}
	}
	if fmt.Fprint(h, single); !rest.IsZero() {
		_ = json.NewEncoder(h).Encode(rest) // it was read from JSON
	}
	for i, item := range p.Lists.Items {
		fmt.Fprint(h, p.Lists.FullName(int32(i)), item.Value)
	}
	return hex.EncodeToString(h.Sum(nil)[:6])
}
