package playertable

import (
	"encoding/hex"
	"math"
	"strconv"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/dataio/rawjson"
	"github.com/questlog/questlog/internal/dataio/repeats"
)

// Row is a player's row. A metric with no value is NaN.
type Row struct {
	Line            int
	Player, Variant string
	Metrics         []events.Number
}

// Event returns the row as a player_row event. The rows of one table share their time,
// which tells a player who is in two variants from one whom a later table has moved.
func (p Row) Event(experiment string, at time.Time) []byte {
	metrics := make(rawjson.Object, len(p.Metrics))
	for _, m := range p.Metrics {
		switch {
		case math.IsNaN(m.Value):
			metrics[m.Name] = "null"
		case m.Boolean:
			metrics[m.Name] = strconv.FormatBool(m.Value == 1)
		default:
			metrics[m.Name] = rawjson.Number(m.Value)
		}
	}
	fields := rawjson.Object{
		"type": rawjson.String(string(events.PlayerRow)), "time": rawjson.Time(at), "player": rawjson.String(p.Player),
		"experiment": rawjson.String(experiment), "variant": rawjson.String(p.Variant), "metrics": string(metrics.Encode()),
	}
	content := repeats.KeyOf(fields.Encode())
	fields["id"] = `"row-` + hex.EncodeToString(content[:10]) + `"`
	return fields.Encode()
}
