package events

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// The years that ClickHouse's DateTime64 holds.
const firstYear, lastYear = 1900, 2299

var (
	earliest = time.Date(firstYear, 1, 1, 0, 0, 0, 0, time.UTC)
	latest   = time.Date(lastYear+1, 1, 1, 0, 0, 0, 0, time.UTC)
)

func storable(t time.Time) bool { return !t.Before(earliest) && t.Before(latest) }

var layouts = []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07"}

// ParseTime reads a time as events give it, to the millisecond: RFC 3339,
// "YYYY-MM-DD HH:MM:SS" (UTC unless an offset follows), or Unix seconds or
// milliseconds. Its error completes a sentence that starts with the field's name.
func ParseTime(text string) (time.Time, error) {
	t, ok := parseTime(text)
	switch {
	case !ok:
		return time.Time{}, fmt.Errorf(`must be RFC 3339, "YYYY-MM-DD HH:MM:SS" or Unix seconds or milliseconds, not %.40q`, text)
	case !storable(t):
		return time.Time{}, fmt.Errorf("is %.40q, outside the years %d to %d", text, firstYear, lastYear)
	}
	return time.UnixMilli(t.UnixMilli()).UTC(), nil
}

func parseTime(text string) (time.Time, bool) {
	if len(text) > len(time.DateOnly) && text[4] == '-' {
		if text[10] != 'T' || text[len(text)-1] == 'z' {
			text = strings.Replace(strings.ToUpper(text), " ", "T", 1)
		}
		for _, layout := range layouts {
			if t, err := time.Parse(layout, text); err == nil {
				return t, true
			}
		}
		return time.Time{}, false
	}
	n, err := strconv.ParseFloat(text, 64)
	if (err != nil && !errors.Is(err, strconv.ErrRange)) || math.IsNaN(n) {
		return time.Time{}, false
	}
	// 1e11 is the year 5138 in seconds and 1973 in milliseconds.
	if math.Abs(n) < 1e11 {
		n *= 1000
	}
	return time.UnixMilli(int64(math.Round(min(max(n, -1e15), 1e15)))), true
}

func (o *object) time(m *member) time.Time {
	if m == nil {
		return time.Time{}
	}
	text := m.value.Raw
	if m.value.Type == gjson.String {
		text = m.value.Str
	}
	t, err := ParseTime(text)
	if err != nil {
		o.fail(m.name, "%v", err)
	}
	return t
}

// skewTolerance is the gap between sent_at and receipt that is put down to the
// network. Correcting for it would add jitter to clocks that are right.
const skewTolerance = 5 * time.Second

func skew(sentAt, receivedAt time.Time) time.Duration {
	if d := receivedAt.Sub(sentAt); d.Abs() >= skewTolerance {
		return d.Round(time.Second)
	}
	return 0
}

// ReceivedAtField is a field that overrides the time of receipt. It lets an
// event be moved, exported or imported and still be corrected by the same skew.
const ReceivedAtField = "_received_at"

const (
	stampPrefix = `{"` + ReceivedAtField + `":`
	maxStamp    = len(stampPrefix) + len(`"2006-01-02T15:04:05.000+00:00",`)
)

// Stamp returns a valid event with ReceivedAtField set, unless it already has one.
//
// To import an event with sent_at whose real time of receipt is unknown, stamp
// it with its own sent_at: its time is then left as sent.
func Stamp(data []byte, receivedAt time.Time) []byte {
	if gjson.GetBytes(data, ReceivedAtField).Exists() {
		return data
	}
	stamp := stampPrefix + receivedAt.UTC().Format(`"2006-01-02T15:04:05.000Z",`)
	return slices.Concat([]byte(stamp), data[bytes.IndexByte(data, '{')+1:])
}

// unstampedSize is the size that counts against MaxSize, so that stamping a
// valid event cannot make it too large.
func unstampedSize(data []byte) int {
	if len(data) > MaxSize && bytes.HasPrefix(data, []byte(stampPrefix)) {
		return len(data) - max(bytes.IndexByte(data[:maxStamp], ','), 0)
	}
	return len(data)
}
