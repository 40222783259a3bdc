// Package explorepage shows metrics, retention and funnels by day and by group.
package explorepage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/explore"
	"github.com/questlog/questlog/internal/web/backend"
	"github.com/questlog/questlog/internal/web/ui"
	"github.com/questlog/questlog/metric"
)

// Pages builds the Explore page, and the panels of the Overview that come from the same figures.
type Pages struct{ *backend.Backend }

// The questions of the Explore page, as the parameter show names them.
const (
	showMetric    = "metric"
	showRetention = "retention"
	showFunnel    = "funnel"
)

// exploreFilters are the parameters that stay from one question to another.
var exploreFilters = []string{"by", "only", "from", "to"}

// request is one request to the page.
type request struct {
	*Pages
	*http.Request
	page *ui.Page
	form *ui.Question
	// asked has the parameters that the page knows, without the empty ones.
	asked url.Values
	query explore.Query
	names *explore.Names
}

// Explore shows the form, and the answer to what it asks.
func (s *Pages) Explore(r *http.Request) *ui.Page {
	ctx := r.Context()
	e := &request{Pages: s, Request: r, page: &ui.Page{Section: "explore", Title: "Explore"}, form: new(ui.Question), asked: askedOf(r.URL.Query())}
	if r.URL.Query().Has("where") { // the form's steps are given as the API takes them
		return &ui.Page{Redirect: e.with()}
	}
	if err := s.AwaitFacts(ctx); err != nil {
		return s.FailPage(ctx, e.page, err)
	}
	var mistake, err error
	e.query, mistake = explore.ParseQuery(e.only(explore.Parameters...))
	days := explore.Query{From: e.query.From, To: e.query.To}
	if mistake != nil {
		days = explore.Query{}
	}
	if e.names, err = cachedAnswer(e, "names", e.only("from", "to"), func() (*explore.Names, error) { return s.Explorer.Names(ctx, days) }); err != nil {
		return s.FailPage(ctx, e.page, err)
	}

	show := cmp.Or(e.asked.Get("show"), showMetric)
	e.layOut(show)
	answer := map[string]func(context.Context) error{showMetric: e.metric, showRetention: e.retention, showFunnel: e.funnel}[show]
	if err = mistake; err == nil {
		err = answer(ctx)
	}
	if err != nil {
		return s.RefusePage(ctx, e.page, err, "Change it above.")
	}
	return e.page
}

// askedOf tidies a request's parameters. A link may carry others, such as utm_source.
func askedOf(query url.Values) url.Values {
	asked := url.Values{}
	for _, name := range slices.Concat(explore.Parameters, []string{"show", "metric", "funnel"}) {
		for i, value := range query[name] {
			if wheres := query["where"]; name == "step" && value != "" && i < len(wheres) {
				value = explore.StepText(metric.Step{Event: value, Where: strings.TrimSpace(wheres[i])})
			}
			if value != "" {
				asked.Add(name, value)
			}
		}
	}
	if show := asked.Get("show"); show != showRetention && show != showFunnel {
		asked.Del("show")
	}
	if asked.Has("funnel") || asked.Has("step") {
		asked.Set("show", showFunnel)
	}
	if asked.Has("funnel") {
		asked.Del("step")
	}
	return asked
}

// only returns some of the parameters.
func (e *request) only(names ...string) url.Values {
	some := maps.Clone(e.asked)
	maps.DeleteFunc(some, func(name string, _ []string) bool { return !slices.Contains(names, name) })
	return some
}

// with returns the page's address with some parameters changed, which are given as names and values. Empty ones are removed.
func (e *request) with(changes ...string) string { return exploreLink(e.asked, changes...) }

func exploreLink(query url.Values, changes ...string) string {
	query = maps.Clone(query)
	for change := range slices.Chunk(changes, 2) {
		if query.Del(change[0]); change[1] != "" {
			query.Set(change[0], change[1])
		}
	}
	return strings.TrimSuffix("explore?"+query.Encode(), "?")
}

func cachedAnswer[T any](e *request, about string, query url.Values, compute func() (T, error)) (T, error) {
	answer, _, err := backend.Cached(e.Context(), e.Results, fmt.Sprint("explore/", e.Config.Current().Revision.Number, "/", url.PathEscape(about), "?", query.Encode()), compute)
	return answer, err
}

// layOut puts the form on the page.
func (e *request) layOut(show string) {
	e.page.Add(&ui.Panel{ID: "question", Question: e.form})
	for _, c := range []ui.Choice{{Value: showMetric, Label: "A metric"}, {Value: showRetention, Label: "Retention"}, {Value: showFunnel, Label: "A funnel"}} {
		e.form.Tabs = append(e.form.Tabs, ui.Tab{Anchor: ui.Anchor{Label: c.Label, URL: exploreLink(e.only(exploreFilters...), "show", c.Value)}, Current: c.Value == show})
	}
	e.form.Fields = []ui.Field{ui.Hidden("show", show)}
	e.form.Filters = []ui.Field{
		ui.Picker("by", "Split by", e.asked.Get("by"), "Nothing", e.names.Fields),
		{Name: "only", Label: "Only", Type: "text", Value: strings.Join(e.asked["only"], ", "), Hint: "platform=ios"},
		ui.DateField("from", "From", e.asked.Get("from")), ui.DateField("to", "Before", e.asked.Get("to")),
	}
	players := ui.Field{Name: "players", Label: "Players", Value: e.asked.Get("players"), Choices: []ui.Choice{{Value: "", Label: "Everyone"}, {Value: explore.NewPlayers, Label: "New only"}}}
	switch show {
	case showMetric:
		e.form.Fields = append(e.form.Fields, ui.Field{Name: "metric", Label: "Metric", Value: e.metricName(), Choices: ui.Choices(e.names.Metrics...)})
	case showRetention:
		return
	case showFunnel:
		players.Choices = []ui.Choice{{Value: "", Label: "New only"}, {Value: explore.AllPlayers, Label: "Everyone"}}
		e.layOutFunnel()
	}
	if !slices.ContainsFunc(players.Choices, func(c ui.Choice) bool { return c.Value == players.Value }) {
		players.Value = "" // it names the default
	}
	e.form.Filters = append(e.form.Filters, players)
}

// introduce says what an answer covers, and what could mislead in it. route is the API's for the same answer, or empty.
func (e *request) introduce(scope explore.Scope, route string) {
	if e.page.Lead = daysOf(scope) + ", staff left out."; scope.Players == explore.NewPlayers {
		e.page.Lead = "New players of " + e.page.Lead
	}
	if time.Since(scope.DataUntil) > time.Hour && scope.DataUntil.Before(scope.To) {
		e.page.Lead += " The data end at about " + scope.DataUntil.Format("15:04 on 2 Jan") + "."
	}
	if route != "" {
		e.page.Links = append(e.page.Links, ui.Anchor{Label: "JSON", URL: strings.TrimSuffix(route+"?"+e.only(explore.Parameters...).Encode(), "?")})
	}
	var points []display.Point
	for _, note := range scope.Notes {
		points = append(points, display.Point{Tone: display.Doubt, Text: note})
	}
	if len(e.names.Fields) == 0 && len(e.names.Types) > 0 {
		points = append(points, display.Point{Tone: display.Neutral, Text: "To split these figures by platform, version or anything else, send a context with each session_start. The SDKs do."})
	}
	if points != nil {
		e.page.Add(&ui.Panel{ID: "notes", Points: points})
	}
}

func daysOf(scope explore.Scope) string {
	const long = "2 Jan 2006"
	first, last := scope.From.Format(long), scope.To.Add(-time.Millisecond).Format(long)
	if first == last || !scope.From.Before(scope.To) {
		return first
	}
	return first + " to " + last
}

func (e *request) addEmpty(what string) {
	advice := " Try other days, or other players."
	if len(e.names.Types) == 0 {
		advice = " No event has arrived yet: the Overview says how to send one."
	}
	e.page.Add(&ui.Panel{ID: "nobody", Empty: what + advice})
}

// groupCell names a group, and leads to it alone.
func (e *request) groupCell(index int, group string) display.Cell {
	cell := display.Text(group)
	if group != explore.Other {
		query := maps.Clone(e.asked)
		query["only"] = append(slices.DeleteFunc(slices.Clone(query["only"]), func(pair string) bool { return strings.HasPrefix(pair, e.query.By+"=") }), e.query.By+"="+group)
		cell.URL = exploreLink(query, "by", "")
	}
	if index < groupsDrawn {
		cell = cell.Of(index + 1)
	}
	return cell
}

// groupsDrawn is how many groups a chart has colours for.
const groupsDrawn = display.Swatches - 1

// groupsNote says which of a field's values are shown.
func groupsNote(scope explore.Scope, groups int) (note string) {
	if scope.Values > explore.MaxGroups {
		note = fmt.Sprintf(" The %d commonest of %s are listed, and the rest are together.", explore.MaxGroups, display.Plural(scope.Values, "value"))
	}
	if groups > groupsDrawn {
		note += fmt.Sprintf(" The chart has the first %d.", groupsDrawn)
	}
	return note
}

// scale draws figures with their intervals, from 0 or below to the highest.
type scale struct{ low, high float64 }

func scaleOf(figures ...explore.Figure) (t scale) {
	for _, f := range figures {
		if f.Value != nil {
			ends := cmp.Or(f.Interval, &abtest.Interval{*f.Value, *f.Value})
			t = scale{min(t.low, ends[0]), max(t.high, ends[1])}
		}
	}
	return t
}

func (t scale) cell(f explore.Figure) display.Cell {
	if f.Value == nil || t.low == t.high {
		return display.Cell{}
	}
	ends, place := cmp.Or(f.Interval, &abtest.Interval{*f.Value, *f.Value}), func(v float64) float64 { return (v - t.low) / (t.high - t.low) }
	return display.Interval(place(ends[0]), place(*f.Value), place(ends[1]))
}

// inputsTable returns a table whose figures are worked out from the rows of a view, between two times in one of its columns.
func inputsTable(view, column string, from, to time.Time, conditions ...string) *display.Table {
	moment := func(t time.Time) string { return display.SQLString(t.UTC().Format(time.DateTime)) }
	conditions = append(conditions, fmt.Sprintf("%s >= %s AND %[1]s < %[3]s", column, moment(from), moment(to)))
	sql := "SELECT *\nFROM " + view
	if view == "events" {
		sql = "SELECT people.player AS player, time, session, type, extra\nFROM events GLOBAL JOIN people ON events.player = people.id"
	}
	t := display.NewTable(sql + "\nWHERE " + strings.Join(conditions, "\n    AND ") + "\n    AND player GLOBAL NOT IN (SELECT player FROM left_out)")
	t.Derived = true
	return t
}

// eventInputsTable is inputs for a metric's events, with those that have the context.
func eventInputsTable(scope explore.Scope, until time.Time, m *metric.Metric) *display.Table {
	needs := metric.Needs{"session_start": {}}
	if m.AddNeeds(needs); m.Sent() {
		needs["metric"] = metric.Need{}
	}
	switch {
	case m.OfQuests:
		return inputsTable("quest_offers", "time", scope.From, until)
	case m.BuiltIn:
		return inputsTable("sessions", "started_at", scope.From, until)
	case !m.ReadsEvents() && !m.Sent():
		return inputsTable("events", "time", scope.From, until)
	}
	var types []string
	for _, name := range slices.Sorted(maps.Keys(needs)) {
		types = append(types, display.SQLString(name))
	}
	return inputsTable("events", "time", scope.From, until, "type IN ("+strings.Join(types, ", ")+")")
}
