package parquetfile

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow/go/v15/arrow/float16"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/questlog/questlog/internal/dataio/rawjson"
)

// leaf reads one stored column, through all row groups.
type leaf struct {
	column *parquet.Column
	kind   format.LogicalTypeValue

	pages  parquet.Pages
	page   parquet.Page
	values parquet.ValueReader
	buffer [64]parquet.Value
	ready  []parquet.Value
	// ended is set after the last value, and err if the column is damaged.
	ended bool
	err   error
	// misdeclared is set if its times were in another unit than it declares.
	misdeclared bool
}

func newLeaf(column *parquet.Column) *leaf {
	return &leaf{column: column, kind: logicalType(column), pages: column.Pages()}
}

func logicalType(column *parquet.Column) format.LogicalTypeValue {
	if kind := column.Type().LogicalType(); kind != nil {
		return kind.Value
	}
	return nil
}

func (l *leaf) name() string { return strings.Join(l.column.Path(), ".") }

// fill reads further values, or else turns to the next page.
func (l *leaf) fill() error {
	if l.values != nil {
		n, err := l.values.ReadValues(l.buffer[:])
		if l.ready = l.buffer[:n]; n > 0 {
			return unlessEOF(err)
		}
		if !errors.Is(err, io.EOF) {
			return cmp.Or(err, io.ErrNoProgress)
		}
		parquet.Release(l.page)
	}
	page, err := l.pages.ReadPage()
	if l.ended = err != nil; l.ended {
		return unlessEOF(err)
	}
	l.page, l.values = page, page.Values()
	return nil
}

func unlessEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// levels returns those of the next value, or zeros at the end.
func (l *leaf) levels() (definition, repetition int) {
	for len(l.ready) == 0 && !l.ended && l.err == nil {
		l.err = l.fill()
	}
	if len(l.ready) == 0 {
		return 0, 0
	}
	return l.ready[0].DefinitionLevel(), l.ready[0].RepetitionLevel()
}

// take returns the next value as JSON, or "" for none.
func (l *leaf) take() string {
	if l.levels(); len(l.ready) == 0 {
		l.err = cmp.Or(l.err, errors.New("it ends before its rows do"))
		return ""
	}
	value := l.ready[0]
	l.ready = l.ready[1:]
	switch value.Kind() {
	case parquet.Boolean:
		return strconv.FormatBool(value.Boolean())
	case parquet.Int32:
		return l.integer(int64(value.Int32()), uint64(value.Uint32()))
	case parquet.Int64:
		return l.integer(value.Int64(), value.Uint64())
	case parquet.Int96: // nanoseconds of the day, and the Julian day
		const julian1970 = 2440588
		at := value.Int96()
		return rawjson.Time(time.Unix(0, at.Int64()).UTC().AddDate(0, 0, int(at[2])-julian1970))
	case parquet.Float:
		return float(float64(value.Float()), 32)
	case parquet.Double:
		return float(value.Double(), 64)
	case parquet.ByteArray, parquet.FixedLenByteArray:
		return l.bytes(value.ByteArray())
	}
	return ""
}

func (l *leaf) integer(n int64, unsigned uint64) string {
	switch kind := l.kind.(type) {
	case *format.TimestampType:
		return l.timestamp(n, kind)
	case *format.DateType:
		return time.Unix(0, 0).UTC().AddDate(0, 0, int(n)).Format(`"2006-01-02"`)
	case *format.TimeType:
		return instant(n, kind.Unit).Format(`"15:04:05.999"`)
	case *format.DecimalType:
		return decimal(big.NewInt(n), kind.Scale)
	case *format.IntType:
		if !kind.IsSigned {
			return strconv.FormatUint(unsigned, 10)
		}
	}
	return strconv.FormatInt(n, 10)
}

func instant(count int64, unit format.TimeUnit) time.Time {
	perSecond := int64(time.Second / unit.Value.Duration())
	return time.Unix(count/perSecond, count%perSecond*int64(unit.Value.Duration())).UTC()
}

var february1970 = time.Date(1970, time.February, 1, 0, 0, 0, 0, time.UTC)

// timestamp gives no offset to a time that has no zone. Seconds that were declared as
// milliseconds, and the like, come out as the bare count, whose size shows its unit.
func (l *leaf) timestamp(count int64, kind *format.TimestampType) string {
	at := instant(count, kind.Unit)
	switch digits := strconv.FormatInt(count, 10); {
	case at.Before(february1970) && len(digits) >= 10 && len(digits)%3 == 1 && digits[0] == '1': // from 2001 to 2033
		l.misdeclared = true
		return digits
	case !kind.IsAdjustedToUTC:
		return at.Format(`"2006-01-02 15:04:05.999"`)
	}
	return rawjson.Time(at)
}

// float gives an exponent to a number that is too large to have all its digits, so that it cannot pass for an id.
func float(x float64, bits int) string {
	switch size := math.Abs(x); {
	case math.IsNaN(x) || math.IsInf(x, 0):
		return ""
	case size >= 1<<53 || (bits == 32 && size >= 1<<24) || (size != 0 && size < 1e-6):
		return strconv.FormatFloat(x, 'e', -1, bits)
	}
	return strconv.FormatFloat(x, 'f', -1, bits)
}

// maxScale is past that of any decimal type.
const maxScale = 100

func decimal(units *big.Int, scale int32) string {
	scale = min(scale, maxScale)
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	text := new(big.Rat).SetFrac(units, unit).FloatString(int(scale))
	if scale > 0 {
		text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	return text
}

// bytes reads them as text if they are, since many writers do not mark their strings.
func (l *leaf) bytes(data []byte) string {
	switch kind := l.kind.(type) {
	case *format.DecimalType:
		units := new(big.Int).SetBytes(data)
		if len(data) > 0 && data[0] >= 0x80 { // two's complement
			units.Sub(units, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
		}
		return decimal(units, kind.Scale)
	case *format.UUIDType:
		return fmt.Sprintf(`"%x-%x-%x-%x-%x"`, data[:4], data[4:6], data[6:8], data[8:10], data[10:])
	case *format.Float16Type:
		return float(float64(float16.FromLEBytes(data).Float32()), 32)
	case *format.JsonType:
		if value, ok := rawjson.InText(string(data)); ok {
			return value
		}
	}
	if utf8.Valid(data) {
		return rawjson.String(string(data))
	}
	return rawjson.String(base64.StdEncoding.EncodeToString(data))
}
