package configpage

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
	"github.com/questlog/questlog/internal/web/ui"
	"github.com/questlog/questlog/person"
)

// AddControls puts the buttons that ramp, stop and ship an experiment under its verdict.
func AddControls(p *ui.Page, cfg *config.Config, r *http.Request) {
	d := cfg.Serving.Find(r.URL.Query().Get("id"))
	if d == nil {
		return
	}
	key := config.KeyOf(config.Experiments, d.ID)
	controls, item := &ui.Panel{ID: "controls", Title: "Run it", Links: []ui.Anchor{{Label: "Edit", URL: ui.Link("edit", "item", string(key))}}}, gjson.ParseBytes(cfg.Document.Get(key))
	add := func(button string, fields ...ui.Field) {
		controls.Actions = append(controls.Actions, ui.NewAction(cfg, key, button, fields...))
	}
	rollout := ui.Field{Name: "rollout", Label: "Rollout", Type: "text", Value: percentText(1 - d.HeldBack)}
	var running []ui.Choice
	for i, v := range d.Variants {
		if !v.Stopped {
			running = append(running, ui.Choice{Value: v.Name, Label: v.Name})
		}
		if state := fmt.Sprintf("variants.%d.stopped", i); i > 0 && d.StateAt(time.Now()) == experiment.Running && v.Stopped {
			add("Resume "+display.Shorten(v.Name, 30), ui.Hidden(state, ""))
		} else if i > 0 && d.StateAt(time.Now()) == experiment.Running {
			add("Stop "+display.Shorten(v.Name, 30), ui.Hidden(state, "true"))
		}
	}
	switch state := d.StateAt(time.Now()); state {
	case experiment.Shipped:
		add("Roll out", rollout)
		add("Take the winner back", ui.Hidden("winner", ""), ui.Hidden("rollout", ""))
	case experiment.Scheduled:
		add("Start now", ui.Hidden("start", "now"))
	default:
		add("Ship", ui.Field{Name: "winner", Label: "Winner", Value: running[len(running)-1].Value, Choices: running}, rollout)
		if state == experiment.Running {
			ramp := ui.NewAction(cfg, key, "Ramp", ui.Field{Name: "traffic", Label: "Traffic", Type: "text", Value: percentText(d.Traffic)})
			controls.Actions = slices.Insert(controls.Actions, 0, ramp)
			add("End", ui.Hidden("end", "now"))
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

// AddOverrides lets a tester's own id be given a variant or a flag's value.
func AddOverrides(p *ui.Page, cfg *config.Config, r *http.Request) {
	id := r.URL.Query().Get("id")
	if id == "" || len(id) > events.MaxNameLength || strings.ContainsAny(id, "\r\n") || strings.Contains(id, ": ") {
		return
	}
	overrides := &ui.Panel{ID: "overrides", Title: "Overrides", Note: "For a tester: " + id + " is served what you choose here, and is never counted in that experiment."}
	add := func(collection, name string, gets ui.Field) {
		key := config.KeyOf(collection, name)
		listed := gjson.GetBytes(cfg.Document.Get(key), "overrides").Map()
		value, plain := listed[id]
		if !plain {
			value = listed[person.Concealed(id)]
		}
		gets.Name, gets.Label, gets.Value = "gets", name, overrideText(collection, value)
		overrides.Actions = append(overrides.Actions, ui.NewAction(cfg, key, "Set", ui.Hidden("tester", id), gets))
	}
	for _, d := range cfg.Serving.All() {
		var variants []string
		for _, v := range d.Variants {
			variants = append(variants, v.Name)
		}
		if d.StateAt(time.Now()) != experiment.Ended {
			add(config.Experiments, d.ID, ui.Picker("", "", "", "No override", variants))
		}
	}
	for _, f := range cfg.Serving.Flags() {
		add(config.Flags, f.Name, ui.Field{Type: "text", Hint: "No override"})
	}
	if len(overrides.Actions) > 0 {
		p.Add(overrides)
	}
}
