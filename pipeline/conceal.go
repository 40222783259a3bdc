package pipeline

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/person"
)

// A config lists players under staff, excluded and overrides, and every config is kept: as revisions in
// the journal, and as declarations for reports. Once a player is forgotten, all list person.Concealed instead.

// Forgotten reports whether an id has been erased.
type Forgotten func(id string) bool

// Forgotten reports whether an id has been erased, as far as the notices have been read.
func (l *Log) Forgotten(id string) bool {
	_, erased := l.Notices().Erasure(id)
	return erased
}

// InItem returns the value of one item of a config, such as flags/double_xp, with the forgotten ids concealed.
func (f Forgotten) InItem(key string, value []byte) []byte {
	return []byte(spliced(string(value), 0, f.inItem(key, gjson.ParseBytes(value))))
}

// InRevision does so for the Data of a journal's revision.
func (f Forgotten) InRevision(data []byte) []byte {
	text := string(data)
	return []byte(spliced(text, 0, f.inRevision(text)))
}

// splice replaces the bytes of a text from one place up to another.
type splice struct {
	from, to int
	text     string
}

func spliceOf(value gjson.Result, text string) splice {
	quoted, _ := json.Marshal(text) // text always encodes
	return splice{value.Index, value.Index + len(value.Raw), string(quoted)}
}

// spliced returns a piece of a text, which starts at some place in it, after some splices. One that spans two pieces goes into the first.
func spliced(piece string, start int, splices []splice) string {
	var out strings.Builder
	copied := 0
	for _, s := range slices.SortedFunc(slices.Values(splices), func(a, b splice) int { return a.from - b.from }) {
		from, to := s.from-start, s.to-start
		if to <= 0 || from >= len(piece) {
			continue
		}
		if from >= 0 {
			out.WriteString(piece[copied:from] + s.text)
		}
		copied = min(to, len(piece))
	}
	return out.String() + piece[copied:]
}

func (f Forgotten) inItem(key string, value gjson.Result) (splices []splice) {
	conceal := func(listed gjson.Result) {
		id := listed.Raw // a number keeps its spelling
		if listed.Type == gjson.String {
			id = listed.Str
		}
		if pattern := key == "excluded" && strings.HasSuffix(id, "*"); listed.Type != gjson.Null && !pattern && f(id) {
			splices = append(splices, spliceOf(listed, person.Concealed(id)))
		}
	}
	switch section, _, _ := strings.Cut(key, "/"); section {
	case "staff", "excluded":
		for _, id := range value.ForEach {
			conceal(id)
		}
	case "experiments", "flags":
		for id := range value.Get("overrides").ForEach {
			conceal(id)
		}
	}
	return splices
}

func (f Forgotten) inRevision(text string) (splices []splice) {
	for _, path := range []string{"changes", "file.changes"} {
		for _, item := range gjson.Get(text, path).ForEach {
			splices = append(splices, f.inItem(item.Get("key").Str, item.Get("value"))...)
		}
	}
	return splices
}

func (f Forgotten) inDeclaration(text string) (splices []splice) {
	for field, key := range map[string]string{"staff": "staff", "excluded": "excluded", "definition": "experiments"} {
		splices = append(splices, f.inItem(key, gjson.Get(text, field))...)
	}
	for _, definition := range gjson.Get(text, "experiments").ForEach { // version 1 had them all in one event
		splices = append(splices, f.inItem("experiments", definition)...)
	}
	return splices
}

// InRecords returns, by their places, those of some records that change. Each is a notice, one of Questlog's own events, or
// the extra of one. A revision's parts keep their bounds, so that a part that is stored twice can be replaced in either place first.
func (f Forgotten) InRecords(records []string) map[int]string {
	changed := map[int]string{}
	var whole assembler
	parts, concealed := map[string][]string{}, map[string][]string{}
	for i, record := range records {
		part, ok := revisionPart(record)
		if !ok {
			if splices := f.inDeclaration(record); len(splices) > 0 {
				changed[i] = spliced(record, 0, splices)
			}
			continue
		}
		if part.Part == len(parts[part.Entry]) {
			parts[part.Entry] = append(parts[part.Entry], part.Text)
		}
		if entry, complete := whole.add(part); complete {
			splices, start := f.inRevision(string(entry.Data)), 0
			for _, text := range parts[entry.ID] {
				concealed[entry.ID] = append(concealed[entry.ID], spliced(text, start, splices))
				start += len(text)
			}
		}
	}
	for i, record := range records {
		part, _ := revisionPart(record)
		if texts := concealed[part.Entry]; part.Part >= 0 && part.Part < len(texts) && texts[part.Part] != part.Text {
			changed[i] = spliced(record, 0, []splice{spliceOf(gjson.Get(record, "journal.text"), texts[part.Part])})
		}
	}
	return changed
}

func revisionPart(record string) (part journalPart, ok bool) {
	err := json.Unmarshal([]byte(gjson.Get(record, "journal").Raw), &part)
	part.Entry += "/" + strconv.Itoa(part.Parts) // one that was logged again once concealed may have been cut into more
	return part, err == nil && part.Kind == events.Revision
}

// Place is where a record is.
type Place struct {
	Topic     string
	Partition int
	Offset    int64
}

// ConcealedRecords returns a new value for each record in which a config lists a forgotten player.
func (l *Log) ConcealedRecords(ctx context.Context) (map[Place][]byte, error) {
	var (
		places  []Place
		records []string
	)
	// The notices come first, as they have the whole of each revision.
	for _, topic := range []*Topic{l.notices, l.Events} {
		partition := 0
		if topic == l.Events {
			partition = l.Home(events.SystemPlayer)
		}
		err := topic.Scan(ctx, partition, func(batch *Batch) error {
			for _, r := range batch.Records {
				if topic == l.notices || string(r.Key) == events.SystemPlayer {
					places, records = append(places, Place{topic.Name, partition, r.Offset}), append(records, string(r.Value))
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	values := map[Place][]byte{}
	for i, record := range Forgotten(l.Forgotten).InRecords(records) {
		values[places[i]] = []byte(record)
	}
	return values, nil
}
