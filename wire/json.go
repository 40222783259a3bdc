package wire

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
)

// JSON appends to Data what encoding/json would write, without reflection. It is for what is encoded with every board.
// It puts in the commas, and keeps the first failure in Err.
type JSON struct {
	Data []byte
	Err  error
}

// next returns Data, ready for another value or key.
func (j *JSON) next() []byte {
	if n := len(j.Data); n == 0 || j.Data[n-1] == '{' || j.Data[n-1] == '[' || j.Data[n-1] == ':' {
		return j.Data
	}
	return append(j.Data, ',')
}

// Open starts an object or a list.
func (j *JSON) Open(bracket byte) { j.Data = append(j.next(), bracket) }

// Close ends an object or a list.
func (j *JSON) Close(bracket byte) { j.Data = append(j.Data, bracket) }

// Key starts a member, whose name must need no escapes.
func (j *JSON) Key(name string) *JSON {
	j.Data = append(append(append(j.next(), '"'), name...), '"', ':')
	return j
}

// Raw writes a value that is JSON already.
func (j *JSON) Raw(value []byte) { j.Data = append(j.next(), value...) }

// Text writes a string.
func (j *JSON) Text(s string) { j.Data = gjson.AppendJSONString(j.next(), s) }

// Int writes a whole number.
func (j *JSON) Int(n int) { j.Data = strconv.AppendInt(j.next(), int64(n), 10) }

// Number writes one that is finite.
func (j *JSON) Number(f float64) {
	if size := math.Abs(f); size == 0 || size >= 1e-6 && size < 1e21 {
		j.Data = strconv.AppendFloat(j.next(), f, 'f', -1, 64)
	} else {
		j.Any(f)
	}
}

// Time writes one as RFC 3339.
func (j *JSON) Time(t time.Time) {
	data, err := t.AppendText(append(j.next(), '"'))
	j.Data, j.Err = append(data, '"'), cmp.Or(j.Err, err)
}

// Any writes a value through encoding/json.
func (j *JSON) Any(value any) {
	data, err := json.Marshal(value)
	j.Data, j.Err = append(j.next(), data...), cmp.Or(j.Err, err)
}

// OptionalText writes a member, unless its value is empty.
func (j *JSON) OptionalText(name, value string) {
	if value != "" {
		j.Key(name).Text(value)
	}
}

// OptionalNumber writes a member, unless its value is 0.
func (j *JSON) OptionalNumber(name string, value float64) {
	if value != 0 {
		j.Key(name).Number(value)
	}
}

// List writes one, even if it is nil.
func List[T any](j *JSON, items []T, write func(*JSON, T)) {
	j.Open('[')
	for _, item := range items {
		write(j, item)
	}
	j.Close(']')
}

// Object writes a map in the order of its keys, even if it is nil.
func Object[T any](j *JSON, members map[string]T, write func(*JSON, T)) {
	names := make([]string, 0, 16)
	for name := range members {
		names = append(names, name)
	}
	slices.Sort(names)
	j.Open('{')
	for _, name := range names {
		j.Text(name)
		j.Data = append(j.Data, ':')
		write(j, members[name])
	}
	j.Close('}')
}
