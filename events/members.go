package events

import (
	"strings"

	"github.com/tidwall/gjson"
)

// appendMembers appends those of an object, which must be valid JSON. Every reader of the log does
// this for every event, and since it checks nothing it is much quicker than gjson's ForEach.
func appendMembers(members []member, object string) []member {
	for at := 0; ; {
		quote := strings.IndexByte(object[at:], '"')
		if quote < 0 {
			return members
		}
		members = append(members, member{})
		m := &members[len(members)-1]
		at += quote
		at += readValue(&m.value, object[at:])
		m.name, m.rawName = m.value.Str, m.value.Raw
		for object[at] == ':' || object[at] <= ' ' {
			at++
		}
		at += readValue(&m.value, object[at:])
	}
}

// readValue sets v to the value that text starts with, and returns its length.
func readValue(v *gjson.Result, text string) (size int) {
	switch text[0] {
	case '"':
		var escaped bool
		if size, escaped = stringSize(text); !escaped {
			v.Type, v.Raw, v.Str = gjson.String, text[:size], text[1:size-1]
			return size
		}
	case '{', '[':
		size = nestedSize(text)
	default:
		for text[size] > ' ' && text[size] != ',' && text[size] != '}' {
			size++
		}
	}
	*v = gjson.Parse(text[:size])
	return size
}

// stringSize returns the length of the string that text starts with, and whether that has an escape.
func stringSize(text string) (size int, escaped bool) {
	for size = 1; text[size] != '"'; size++ {
		if text[size] == '\\' {
			size, escaped = size+1, true
		}
	}
	return size + 1, escaped
}

// nestedSize returns the length of the object or list that text starts with.
func nestedSize(text string) int {
	for i, depth := 0, 0; ; i++ {
		switch text[i] {
		case '"':
			size, _ := stringSize(text[i:])
			i += size - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
}
