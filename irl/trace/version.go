package trace

import (
	"cmp"
	"slices"
	"time"

	"github.com/questlog/questlog/irl/story"
)

// Version is a version of a story that may have been played.
type Version struct {
	*story.Story
	// Until says that traces which name no version, and were received by then, were taken to be
	// of this one. The earliest that applies counts. It is zero for a version that traces must name.
	Until time.Time
}

// findVersion notes which version the records are of, if not s, and how they stopped on it.
func (t *Trace) findVersion(s *story.Story, records []Record, others []Version) {
	if len(records) == 0 {
		return
	}
	// A game that is loaded after an update stops on the later version.
	last := records[len(records)-1]
	var own *Version
	for i := range others {
		v := &others[i]
		named := last.Version != "" && v.Accepts(last.Version)
		assumed := last.Version == "" && !v.Until.IsZero() && !last.Received.After(v.Until) && (own == nil || v.Until.Before(own.Until))
		if named || assumed {
			own = v
		}
	}
	if !s.Accepts(last.Version) {
		t.OtherVersion = last.Version
	}
	if own == nil || own.Digest == s.Digest || last.Version != "" && t.OtherVersion == "" {
		return
	}
	there, _ := t.follow(own.Story, records)
	there.OtherVersion = ""
	stop := there.Stop(own.Story)
	if last.Version == "" && there.Impossible > 0 {
		return // it does not fit the version that it was taken for
	}
	t.playedOn, t.visited = own.Version, map[string]bool{}
	for _, state := range there.States {
		t.visited[own.Place(state)] = true
	}
	if last.Version != "" || !t.stopsAs(s, stop) {
		t.OtherVersion, t.Played = cmp.Or(last.Version, own.Version), &stop
	}
}

func (t *Trace) stopsAs(s *story.Story, stop Stop) bool {
	return t.Impossible == 0 && s.Place(t.Last()) == stop.Place && s.Ending(t.Last()) == stop.Ending
}

// CarryOver makes what still replays of other versions' traces into traces of s, and counts them.
// A quit is never moved: it stays one only where it is known to have been in the same place.
func CarryOver(s *story.Story, traces []Trace) (carried int) {
	type arrival struct{ version, from, by, place string }
	arrivalAt := func(t *Trace, i int) arrival {
		return arrival{t.OtherVersion, s.Place(t.States[i-1]), s.Key(t.Actions[i-1]), s.Place(t.States[i])}
	}
	wentOn := map[arrival]bool{}
	for i := range traces {
		t := &traces[i]
		for state := 1; t.OtherVersion != "" && state < t.faultless; state++ {
			wentOn[arrivalAt(t, state)] = true
		}
	}
	for i := range traces {
		t := &traces[i]
		if t.OtherVersion == "" || t.faultless == 0 && t.Played == nil {
			continue
		}
		kept := t.faultless
		switch {
		case t.Played == nil:
			// If nobody went on from there, the last choice may have led elsewhere then, or to an ending.
			t.Open = s.Ending(t.States[kept]) == "" && (t.Open || t.Impossible > 0 || !wentOn[arrivalAt(t, kept)])
		case t.stopsAs(s, *t.Played):
			t.Open, t.Played = t.Played.Open, nil
		default:
			if t.Open = true; kept > 0 && !t.visited[s.Place(t.States[kept])] {
				kept, t.Diverted = kept-1, &t.Actions[kept-1]
			}
		}
		t.States, t.Actions = t.States[:kept+1], t.Actions[:kept]
		t.Handovers = slices.DeleteFunc(slices.Clone(t.Handovers), func(h story.Handover) bool { return h.Before > kept })
		t.OtherVersion, t.Faults = "", Faults{}
		carried++
	}
	return carried
}

// Listed returns the other versions that the config lists for a story.
func Listed(s *story.Story) (versions []Version) {
	for _, other := range s.Others {
		versions = append(versions, Version{Story: other})
	}
	return versions
}
