package events

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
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
// "YYYY-MM-DD HH:MM:SS" (UTC unless an offset follows), or Unix seconds, milliseconds,
// microseconds or nanoseconds. Its error completes a sentence that starts with the field's name.
func ParseTime(text string) (time.Time, error) {
	t, ok := parseTime(text)
	switch {
	case !ok:
		return time.Time{}, fmt.Errorf(`must be RFC 3339, "YYYY-MM-DD HH:MM:SS" or a Unix time, not %.40q`, text)
	case !storable(t):
		return time.Time{}, fmt.Errorf("is %.40q, outside the years %d to %d", text, firstYear, lastYear)
	}
	return time.UnixMilli(t.UnixMilli()).UTC(), nil
}

func parseTime(text string) (time.Time, bool) {
	if len(text) > len(time.DateOnly) && text[4] == '-' {
		if text[10] == ' ' { // as databases write it, which would otherwise fail a layout first
			if t, err := time.Parse(time.DateTime, text); err == nil {
				return t, true
			}
		}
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
	// 1e11 is the year 5138 in one unit, and 1973 in the next smaller.
	switch size := math.Abs(n); {
	case size < 1e11:
		n *= 1e3
	case size >= 1e17:
		n = math.Floor(n / 1e6)
	case size >= 1e14:
		n = math.Floor(n / 1e3)
	}
	return time.UnixMilli(int64(math.Round(min(max(n, -1e15), 1e15)))), true
}

func timeText(m *member) string {
	if m.value.Type == gjson.String {
		return m.value.Str
	}
	return m.value.Raw
}

func (o *object) time(m *member) time.Time {
	if m == nil {
		return time.Time{}
	}
	t, err := ParseTime(timeText(m))
	if err != nil {
		o.fail(m.name, "%v", err)
	}
	return t
}

// readTimes sets the event's three times from its time as sent, its sent_at and its receipt.
func (e *Event) readTimes(sent *member, receivedAt time.Time) {
	o := &e.object
	receivedAt = cmp.Or(o.time(envelope(o.find(ReceivedAtField))), receivedAt)
	happened, sentAt := o.senderClock(sent, o.find("sent_at"), !receivedAt.IsZero())
	e.SentTime, e.Time = happened, happened
	e.ReceivedAt = time.UnixMilli(cmp.Or(receivedAt, sentAt, happened).UnixMilli()).UTC()
	if !sentAt.IsZero() {
		if e.Time = time.UnixMilli(happened.UnixMilli() + skew(sentAt, e.ReceivedAt)).UTC(); !storable(e.Time) {
			o.fail("sent_at", "moves the event's time outside the years %d to %d", firstYear, lastYear)
		}
	}
}

// senderClock reads time and sent_at. sentAt is zero if it was left out, empty or 0, or if it is so long before
// the event that one clock cannot have read both. A clock set to a year that cannot be stored, as by the Buddhist
// calendar, is moved by whole cycles of the calendar, provided that there is a time of receipt to correct it by.
func (o *object) senderClock(sent, sending *member, correctable bool) (happened, sentAt time.Time) {
	if sent == nil || sending == nil || timeText(sending) == "" {
		return o.time(sent), time.Time{}
	}
	happened, happenedOK := parseTime(timeText(sent))
	sentAt, sentOK := parseTime(timeText(sending))
	switch {
	case !happenedOK || !sentOK:
		return o.time(sent), o.time(sending)
	case isNoSending(sentAt, happened):
		return o.time(sent), time.Time{}
	case !storable(happened) && correctable:
		const cycle = lastYear + 1 - firstYear
		years := -cycle * int(math.Floor(float64(happened.UTC().Year()-firstYear)/cycle))
		sentAt = sentAt.UTC().AddDate(years, 0, 0)
		sending.value.Raw = sentAt.Format(quotedLayout)
		return time.UnixMilli(happened.UTC().AddDate(years, 0, 0).UnixMilli()).UTC(), sentAt
	}
	return o.time(sent), sentAt
}

const quotedLayout = `"2006-01-02T15:04:05.000Z"`

func isNoSending(sentAt, happened time.Time) bool {
	return sentAt.Unix() == 0 || sentAt.Before(happened.AddDate(0, 0, -1))
}

// HasSentAt reports whether the event came with a sent_at by which its time is corrected.
func (e *Event) HasSentAt() bool {
	sentAt, err := ParseTime(gjson.GetBytes(e.Extra, "sent_at").String())
	return err == nil && !isNoSending(sentAt, e.SentTime)
}

// skewTolerance is the gap between sent_at and receipt that is put down to the
// network. Correcting for it would add jitter to clocks that are right.
const skewTolerance = 5 * time.Second

// skew is in milliseconds, as a Duration does not reach across centuries.
func skew(sentAt, receivedAt time.Time) int64 {
	gap := float64(receivedAt.UnixMilli() - sentAt.UnixMilli())
	if math.Abs(gap) < float64(skewTolerance.Milliseconds()) {
		return 0
	}
	return int64(math.Round(gap/1000)) * 1000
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
	return withFields(data, stampPrefix[1:]+receivedAt.UTC().Format(quotedLayout)+",")
}

// unstampedSize is the size that counts against MaxSize, so that stamping a
// valid event cannot make it too large.
func unstampedSize(data []byte) int {
	if len(data) > MaxSize && bytes.HasPrefix(data, []byte(stampPrefix)) {
		return len(data) - max(bytes.IndexByte(data[:maxStamp], ','), 0)
	}
	return len(data)
}
