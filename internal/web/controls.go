package web

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/display"
)

// action is a small form that posts a few of an item's fields to the page that edits it.
type action struct {
	Fields []field
	Button string
}

func newAction(cfg *config.Config, key config.Key, button string, fields ...field) action {
	return action{append([]field{hidden("item", string(key)), hidden("seen", strconv.Itoa(cfg.Revision.Number))}, fields...), button}
}

// forEditors adds to a page what only an editor can use.
func (s *Site) forEditors(build func(*http.Request) *page, add func(*page, *config.Config, *http.Request)) func(*http.Request) *page {
	return func(r *http.Request) *page {
		p := build(r)
		if mayEdit(r) {
			add(p, s.config.Current(), r)
		}
		return p
	}
}

func linkTo(label, address string) func(*page, *config.Config, *http.Request) {
	return func(p *page, _ *config.Config, _ *http.Request) { p.Links = append(p.Links, anchor{label, address}) }
}

// addControls puts the buttons that ramp, stop and ship an experiment under its verdict.
func addControls(p *page, cfg *config.Config, r *http.Request) {
	d := cfg.Serving.Find(r.URL.Query().Get("id"))
	if d == nil {
		return
	}
	key := config.KeyOf(config.Experiments, d.ID)
	controls, item := &panel{ID: "controls", Title: "Run it", Links: []anchor{{"Edit", link("edit", "item", string(key))}}}, gjson.ParseBytes(cfg.Document.Get(key))
	add := func(button string, fields ...field) {
		controls.Actions = append(controls.Actions, newAction(cfg, key, button, fields...))
	}
	rollout := field{Name: "rollout", Label: "Rollout", Type: "text", Value: percentText(1 - d.HeldBack)}
	var running []choice
	for i, v := range d.Variants {
		if !v.Stopped {
			running = append(running, choice{v.Name, v.Name})
		}
		if state := fmt.Sprintf("variants.%d.stopped", i); i > 0 && d.StateAt(time.Now()) == experiment.Running && v.Stopped {
			add("Resume "+display.Shorten(v.Name, 30), hidden(state, ""))
		} else if i > 0 && d.StateAt(time.Now()) == experiment.Running {
			add("Stop "+display.Shorten(v.Name, 30), hidden(state, "true"))
		}
	}
	switch state := d.StateAt(time.Now()); state {
	case experiment.Shipped:
		add("Roll out", rollout)
		add("Take the winner back", hidden("winner", ""), hidden("rollout", ""))
	case experiment.Scheduled:
		add("Start now", hidden("start", "now"))
	default:
		add("Ship", field{Name: "winner", Label: "Winner", Value: running[len(running)-1].Value, Choices: running}, rollout)
		if state == experiment.Running {
			ramp := newAction(cfg, key, "Ramp", field{Name: "traffic", Label: "Traffic", Type: "text", Value: percentText(d.Traffic)})
			controls.Actions = slices.Insert(controls.Actions, 0, ramp)
			add("End", hidden("end", "now"))
		}
	}
	controls.Note = strings.TrimSpace(item.Get("hypothesis").String() + " Each change is shown to you before it is saved.")
	place := min(1, len(p.Panels))
	if place < len(p.Panels) && p.Panels[0].Width != "" { // the verdict shares its row
		place++
	}
	p.Panels = slices.Insert(p.Panels, place, controls)
}

func percentText(share float64) string { return strconv.FormatFloat(100*share, 'g', 10, 64) + "%" }

// addOverrides lets a tester's own id be given a variant or a flag's value.
func addOverrides(p *page, cfg *config.Config, r *http.Request) {
	id := r.URL.Query().Get("id")
	if id == "" || len(id) > events.MaxNameLength || strings.ContainsAny(id, "\r\n") || strings.Contains(id, ": ") {
		return
	}
	overrides := &panel{ID: "overrides", Title: "Overrides", Note: "For a tester: " + id + " is served what you choose here, and is never counted in that experiment."}
	add := func(collection, name string, gets field) {
		key := config.KeyOf(collection, name)
		gets.Name, gets.Label, gets.Value = "gets", name, overrideText(collection, gjson.GetBytes(cfg.Document.Get(key), "overrides."+gjson.Escape(id)))
		overrides.Actions = append(overrides.Actions, newAction(cfg, key, "Set", hidden("tester", id), gets))
	}
	for _, d := range cfg.Serving.All() {
		var variants []string
		for _, v := range d.Variants {
			variants = append(variants, v.Name)
		}
		if d.StateAt(time.Now()) != experiment.Ended {
			add(config.Experiments, d.ID, picker("", "", "", "No override", variants))
		}
	}
	for _, f := range cfg.Serving.Flags() {
		add(config.Flags, f.Name, field{Type: "text", Hint: "No override"})
	}
	if len(overrides.Actions) > 0 {
		p.add(overrides)
	}
}
