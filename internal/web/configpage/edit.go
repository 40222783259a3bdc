package configpage

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/report/wording"
	"github.com/questlog/questlog/internal/revisions"
	"github.com/questlog/questlog/internal/web/backend"
	"github.com/questlog/questlog/internal/web/form"
	"github.com/questlog/questlog/internal/web/ui"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/pipeline"
)

// maxChangesShown is how many of one revision's changes a page spells out.
const maxChangesShown = 20

func showChanges(changes []revisions.Change, effects []revisions.Effect) (shown []ui.Change) {
	for _, c := range changes[:min(len(changes), maxChangesShown)] {
		section, name := c.Item.Split()
		title := fmt.Sprintf("%s: %s", section, c.Verb())
		if name != "" {
			title = fmt.Sprintf("The %s %s: %s", noun(section), name, c.Verb())
		}
		change := ui.Change{Title: title, Differences: c.Differences()}
		for _, effect := range effects {
			if effect.Item == c.Item {
				change.Effects = append(change.Effects, effect.Text)
			}
		}
		shown = append(shown, change)
	}
	if more := len(changes) - maxChangesShown; more > 0 {
		shown = append(shown, ui.Change{Title: "And " + display.Plural(more, "more item")})
	}
	return shown
}

func noun(collection string) string {
	return strings.TrimSuffix(strings.Replace(collection, "ies", "y", 1), "s")
}

// request is one request to the Edit page.
type request struct {
	*Pages
	*http.Request
	history *revisions.History
	// seen is the revision that the visitor's form was made from.
	seen   int
	editor *ui.Editor
	page   *ui.Page
}

// Edit is the page that every change goes through. A change is first shown with what differs and who it affects, and is saved
// only if it is then sent again as it was. A button elsewhere, such as Ramp, posts here with the few fields that it sets.
func (s *Pages) Edit(r *http.Request) *ui.Page {
	p := &ui.Page{Section: "config", Title: "Edit", ExtraScripts: []string{"edit.js"}}
	ctx, cancel := context.WithTimeout(r.Context(), backend.KafkaTimeout)
	defer cancel()
	history, err := s.Revisions.Latest(ctx)
	if err != nil {
		return s.FailPage(r.Context(), p, httpapi.Errorf(http.StatusServiceUnavailable, "Kafka does not answer, and it holds the config"))
	}
	if err := r.ParseForm(); err != nil {
		return s.FailPage(r.Context(), p, httpapi.Errorf(http.StatusBadRequest, "the form cannot be read, or is over %d bytes", backend.MaxForm))
	}
	e := &request{Pages: s, Request: r, history: history, seen: history.Number(), page: p, editor: &ui.Editor{Form: new(form.Form), Reason: r.PostForm.Get("reason")}}
	if seen, err := strconv.Atoi(r.PostForm.Get("seen")); err == nil && seen >= 0 && seen < e.seen {
		e.seen = seen
	}
	if r.Form.Has("undo") || r.Form.Has("rollback") {
		return e.goBack()
	}
	return e.item()
}

// goBack undoes one revision, or puts an earlier one in force.
func (e *request) goBack() *ui.Page {
	verb, title, revise := "rollback", "Roll back to revision %d", (*revisions.History).RollBack
	if e.Form.Has("undo") {
		verb, title, revise = "undo", "Undo revision %d", (*revisions.History).Undo
	}
	number, _ := strconv.Atoi(e.Form.Get(verb)) // 0 is refused
	e.page.Section, e.page.Title, e.editor.Cancel = "history", fmt.Sprintf(title, number), "history"
	e.editor.Hidden, e.editor.Reason = []ui.Field{ui.Hidden(verb, strconv.Itoa(number))}, cmp.Or(e.editor.Reason, e.page.Title)
	return e.finish(func(h *revisions.History) (config.Document, error) { return revise(h, number) }, "history")
}

func (e *request) item() *ui.Page {
	collection, name := config.Key(e.Form.Get("item")).Split()
	cfg, base := e.Config.Current(), e.history.At(e.seen)
	if e.history.Number() == 0 {
		base = cfg.Document
	}
	isNew, before := name == "", base.Get(config.KeyOf(collection, name))
	if e.editor.Form = form.For(collection, cfg, before); e.editor.Form == nil || !isNew && before == nil {
		return e.RefusePage(e.Context(), e.page, httpapi.Errorf(http.StatusNotFound, "the config has no %.100q that can be edited here", e.Form.Get("item")), "The Config page lists what it has.")
	}
	e.page.Kicker, e.page.Title, e.editor.Cancel = "Edit the "+noun(collection), name, pageOf(collection, name)
	e.editor.Hidden, e.editor.Plans = []ui.Field{ui.Hidden("item", e.Form.Get("item"))}, collection == config.Experiments
	if isNew {
		name = strings.TrimSpace(e.PostForm.Get("new"))
		e.page.Kicker, e.page.Title, e.editor.Name = "", "New "+noun(collection), &form.Field{Name: "new", Label: "Name", Value: name, Help: "As the game and reports will know it."}
	} else if collection != config.Quests { // a quest is retired
		e.editor.Remove = "Remove this " + noun(collection)
	}
	for _, moment := range []string{"start", "end"} {
		if strings.EqualFold(strings.TrimSpace(e.PostForm.Get(moment)), "now") {
			e.PostForm.Set(moment, time.Now().UTC().Format(time.RFC3339))
		}
	}
	key := config.KeyOf(collection, name)
	after, err := config.ItemValue(key, e.editor.Fill(before, withOverride(collection, before, e.PostForm)))
	if e.editor.Plans {
		defer e.addPlan(after)
	}
	if e.Method != http.MethodPost || e.PostForm.Has("more") || e.PostForm.Has("plan") {
		return e.show()
	}
	switch {
	case isNew && name == "":
		e.editor.Name.Error = "It needs a name."
	case isNew && e.history.Document.Get(key) != nil:
		e.editor.Name.Error = "That name is taken."
	case err != nil && !e.PostForm.Has("remove"):
		e.editor.Refuse(err)
	}
	if e.editor.Refused() || isNew && e.editor.Name.Error != "" {
		return e.refused()
	}
	next := pageOf(collection, name)
	if e.PostForm.Has("remove") && !isNew {
		e.editor.Hidden, e.editor.Form, e.editor.Remove = append(e.editor.Hidden, ui.Hidden("remove", "true")), new(form.Form), ""
		e.page.Kicker, e.editor.Plans, after, next = "Remove the "+noun(collection), false, nil, "config"
	}
	return e.finish(func(h *revisions.History) (config.Document, error) {
		current := h.Document
		if h.Number() == 0 {
			current = base
		}
		return current.Merge(base, base.With(config.Item{Key: key, Value: after})), nil
	}, next)
}

// withOverride turns the Player page's choice for one tester into the whole field of overrides.
func withOverride(collection string, item json.RawMessage, posted url.Values) url.Values {
	if !posted.Has("tester") {
		return posted
	}
	var lines []string
	for id, value := range gjson.GetBytes(item, "overrides").ForEach {
		if tester := posted.Get("tester"); id.Str != tester && id.Str != person.Concealed(tester) {
			lines = append(lines, id.Str+": "+overrideText(collection, value))
		}
	}
	if value := strings.TrimSpace(posted.Get("gets")); value != "" {
		lines = append(lines, posted.Get("tester")+": "+value)
	}
	return url.Values{"overrides": {strings.Join(lines, "\n")}}
}

func overrideText(collection string, value gjson.Result) string {
	if collection == config.Experiments || !value.Exists() {
		return value.String()
	}
	return form.Typed(value)
}

func pageOf(collection, name string) string {
	switch {
	case collection == config.Experiments && name != "":
		return ui.Link("experiment", "id", name)
	case collection == config.Experiments:
		return "experiments"
	}
	return "config#" + collection
}

// finish shows a change for review or, if it is the one that was reviewed, saves it and goes to another page.
func (e *request) finish(revise func(*revisions.History) (config.Document, error), next string) *ui.Page {
	ctx, cancel := context.WithTimeout(e.Context(), 2*backend.KafkaTimeout)
	defer cancel()
	edit := revisions.Edit{Author: httpapi.CallerOf(e.Request).Name, Reason: strings.TrimSpace(e.editor.Reason), Revise: revise}
	plan, err := e.Revisions.Plan(ctx, edit)
	reviewed := e.PostForm.Get("reviewed")
	if err == nil && e.PostForm.Has("save") && reviewed == digestOf(plan.Changes) {
		edit.Revise = func(h *revisions.History) (config.Document, error) {
			wanted, err := revise(h)
			return wanted, cmp.Or(err, h.Expect(plan.Base.Number()))
		}
		if _, _, err = e.Revisions.Save(ctx, edit); err == nil {
			e.awaitReports(ctx)
			return &ui.Page{Redirect: next}
		}
		if errors.As(err, new(*revisions.StaleError)) { // it is shown again, or saved if that was about something else
			return e.finish(revise, next)
		}
	}
	if errors.As(err, new(revisions.RefusedError)) {
		e.editor.Refuse(err)
		return e.refused()
	}
	if err != nil {
		e.editor.Error, e.page.Status = "Kafka does not answer. Try again, and see in the history whether this was saved.", http.StatusServiceUnavailable
		return e.show()
	}
	effects, err := e.Revisions.Effects(e.Context(), plan)
	e.editor.Review = &ui.Review{Changes: showChanges(plan.Changes, effects), Digest: digestOf(plan.Changes), Notice: e.notice(plan)}
	if err != nil { // a variant can be stopped while ClickHouse is down
		e.editor.Review.Notice += " Who this affects could not be worked out: " + display.Shorten(err.Error(), 200)
	}
	return e.show()
}

// notice says what the visitor may not have seen.
func (e *request) notice(plan *revisions.Plan) string {
	if last := plan.Base.LastChange(config.Key(e.Form.Get("item"))); last != nil && last.Number > e.seen {
		return fmt.Sprintf("%s changed this while you were editing, in revision %d. What you left alone stays as they set it, and this is what would change now.", last.Author, last.Number)
	}
	if e.PostForm.Has("save") {
		return "Nothing was saved, as this is not what you last reviewed. Look at it again."
	}
	return ""
}

func digestOf(changes []revisions.Change) string {
	data, _ := json.Marshal(changes) // they are JSON
	return fmt.Sprintf("%.12x", sha256.Sum256(data))
}

// awaitReports gives a revision a moment to be stored, so that the next page shows it.
func (e *request) awaitReports(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_ = e.Log.Settle(ctx, pipeline.IngestGroup) // it is saved either way
}

func (e *request) refused() *ui.Page {
	e.page.Status = http.StatusUnprocessableEntity
	return e.show()
}

func (e *request) show() *ui.Page {
	e.editor.Hidden = append(e.editor.Hidden, ui.Hidden("seen", strconv.Itoa(e.seen)))
	return e.page.Add(&ui.Panel{ID: "editor", Editor: e.editor})
}

// addPlan sizes the experiment as it has been filled in so far.
func (e *request) addPlan(item json.RawMessage) {
	if !e.editor.Plans || len(e.page.Panels) == 0 {
		return
	}
	p := &ui.Panel{ID: "plan", Title: "How long it will take", Width: ui.Third, Empty: "Working it out…"}
	e.page.Panels[0].Width = ui.TwoThirds
	if e.page.Add(p); !e.PostForm.Has("plan") { // the page asks for it apart, as it may be slow
		return
	}
	// A draft may lack its names, and its condition may be half typed.
	draft, _ := sjson.SetRaw(gjson.GetBytes(item, "{traffic,primary,lift,guardrails,min_days,unit}").Raw, "id", `"draft"`)
	for i := range max(len(gjson.GetBytes(item, "variants").Array()), 2) {
		variant := fmt.Sprintf(`{"name":"v%d","weight":%s}`, i, cmp.Or(gjson.GetBytes(item, fmt.Sprint("variants.", i, ".weight")).Raw, "1"))
		draft, _ = sjson.SetRaw(draft, "variants.-1", variant) // the path is ours
	}
	plan, err := e.planOf(draft, gjson.GetBytes(item, "when").Str)
	if p.Empty = ""; err != nil {
		_, cause := config.FieldOf(err)
		p.Empty = "No plan yet: " + display.Shorten(cause.Error(), 300)
		return
	}
	p.Points = []display.Point{{Text: plan.Summary}}
	for _, note := range plan.Notes {
		p.Points = append(p.Points, display.Point{Text: note})
	}
}

func (e *request) planOf(draft, when string) (*wording.Plan, error) {
	const id = "draft"
	document := e.Config.Current().Document.With(config.Item{Key: config.KeyOf(config.Experiments, id), Value: []byte(draft)})
	cfg, err := document.Build(e.Config.Current())
	if err != nil {
		return nil, err
	}
	plan, _, err := backend.Cached(e.Context(), e.Results, fmt.Sprint("plan/", e.history.Number(), draft, when), func() (*wording.Plan, error) {
		share, err := e.Revisions.ShareMatching(e.Context(), when)
		if err != nil {
			return nil, err
		}
		return e.Reports.Plan(e.Context(), cfg, id, analysis.PlanOptions{Traffic: share * cfg.Serving.Find(id).Traffic})
	})
	return plan, err
}
