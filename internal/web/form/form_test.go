package form_test

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/web/form"
)

const item = `{"id":"x","traffic":0.07,"when":"context.a\n&& context.b","guardrails":["revenue",{"metric":"crashed","max_loss":"3%"}],"unknown":1,` +
	`"variants":[{"name":"a","params":{"n":2.0,"1":"050","s":"a: b","l":[1,{"k":"yes"}]}},{"name":"b","stopped":false},{"name":"c","weight":2}]}`

func fill(t *testing.T, change url.Values) (*form.Form, string) {
	t.Helper()
	c, _ := config.Parse(nil, "")
	shown, posted := form.For(config.Experiments, c, []byte(item)), url.Values{}
	shown.Fill([]byte(item), nil)
	for _, g := range shown.Groups {
		for _, field := range slices.Concat(g.Rows...) {
			posted.Set(field.Name, field.Value)
		}
	}
	for name, values := range change {
		posted.Set(name, strings.ReplaceAll(values[0], "$", posted.Get(name)))
	}
	f := form.For(config.Experiments, c, []byte(item))
	return f, string(f.Fill([]byte(item), posted))
}

func TestAFormChangesOnlyWhatWasTyped(t *testing.T) {
	for query, want := range map[string]string{
		"":                                     "[]",
		"traffic=20%25&owner=007":              `[{traffic 0.07 20%} {owner  007}]`,
		"variants.0.params=$%0D%0Anew: 1.0":    `[{variants.a.params.new  1.0}]`,
		"variants.1.name=&variants.1.stopped=": `[{variants.b {name: b, stopped: false} }]`,
		"variants.3.name=d&variants.4.name=":   `[{variants.d  {name: d}}]`,
		"guardrails=none":                      `[{guardrails [revenue, {metric: crashed, max_loss: 3%}] []}]`,
	} {
		change, _ := url.ParseQuery(query)
		f, edited := fill(t, change)
		if got := fmt.Sprint(config.Differences([]byte(item), []byte(edited))); got != want || f.Refused() {
			t.Errorf("%s: got %s, want %s", query, got, want)
		}
	}
}

func TestARefusalStandsBesideItsFieldAfterARowIsRemoved(t *testing.T) {
	f, _ := fill(t, url.Values{"variants.1.name": {""}, "variants.1.stopped": {""}, "variants.2.weight": {"-1"}})
	f.Refuse(experiment.InField("variants.1.weight", errors.New("too low")))
	if row := f.Groups[1].Rows[2]; row[1].Error != "too low" || f.Error != "" {
		t.Errorf("%+v", row[1])
	}
}

func TestAFunnelIsEditedStepByStep(t *testing.T) {
	c, _ := config.Parse(nil, "")
	const funnel = `["start",{"event":"level","where":"event.n == 1"},"buy"]`
	for query, want := range map[string]string{
		"":                                   funnel,
		"steps.1.where=&steps.3.event=again": `["start","level","buy","again"]`,
		"steps.0.event=&steps.2.where=true":  `[{"event":"level","where":"event.n == 1"},{"event":"buy","where":"true"}]`,
	} {
		posted, _ := url.ParseQuery(query)
		if got := form.For(config.Funnels, c, []byte(funnel)).Fill([]byte(funnel), posted); !config.Same(got, []byte(want)) {
			t.Errorf("%q gives %s, want %s", query, got, want)
		}
	}

	f := form.For(config.Funnels, c, nil)
	_, err := config.Parse(fmt.Appendf(nil, "funnels: {new: %s}", f.Fill(nil, url.Values{"steps.0.event": {"a"}, "steps.2.event": {"b"}, "steps.2.where": {"n = 1"}})), "")
	if f.Refuse(err); f.Groups[0].Rows[2][1].Error == "" {
		t.Errorf("%v is not shown beside its step", err)
	}
}
