package importer_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/questlog/questlog/internal/dataio/importer"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
)

// BenchmarkImport reads the same events in each form as far as the log, with no consumer running.
func BenchmarkImport(b *testing.B) {
	const rows = 100_000
	for _, form := range []struct{ name, header, row string }{
		{"json", "", `{"id":"e%[1]d","type":"metric","time":"2027-01-09 18:04:11","player":"%[2]d","name":"spend","value":%[1]d.25}`},
		{"csv", "id,type,time,player,name,value\n", "e%[1]d,metric,2027-01-09 18:04:11,%[2]d,spend,%[1]d.25"},
		{"csv-without-ids", "type,time,player,name,value\n", "metric,2027-01-09 18:04:11,%[2]d,spend,%[1]d.25"},
	} {
		b.Run(form.name, func(b *testing.B) {
			text := []byte(form.header)
			for i := range rows {
				text = append(fmt.Appendf(text, form.row, i, i%5000), '\n')
			}
			stack := embeddedtest.Start(b)
			im, file := importer.Importer{Log: stack.Log, Store: stack.Store}, string(text)
			for b.Loop() {
				if got, err := im.Import(b.Context(), "file", strings.NewReader(file)); err != nil || got.Sent != rows {
					b.Fatalf("got %+v, %v", got, err)
				}
			}
			b.ReportMetric(float64(rows*b.N)/b.Elapsed().Seconds(), "events/s")
		})
	}
}
