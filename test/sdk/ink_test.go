package sdk

import (
	"path/filepath"
	"slices"
	"testing"
)

func TestInkChoicesAreLogged(t *testing.T) {
	node.require(t)
	g := newGame(t, node)
	id := g.open(nil)
	const story = `
VAR nerve = 0
LIST Bag = (rope), lamp
-> gate
== gate
+ [Knock]
  ~ nerve++
  -> gate
* [Climb] -> END
`
	compiler := must(filepath.Abs("../../sdk/typescript/node_modules/inkjs/dist/ink-full.mjs"))(t)
	seed := g.do("ink", args{"compiler": compiler, "story": story, "plays": [][]int{{0, 1}, {1}}})
	g.flush()
	var got []string
	for _, e := range g.proxy.events("story_action") {
		got = append(got, e.Get("[step,args,index,offered,variables]").Raw)
	}
	want := []string{
		`[0,["Knock"],0,["Knock","Climb"],{"nerve":0,"Bag":["Bag.rope"]}]`,
		`[1,["Climb"],1,["Knock","Climb"],{"nerve":1}]`,
		`[0,["Climb"],1,["Knock","Climb"],{"nerve":0,"Bag":["Bag.rope"]}]`,
	}
	if !slices.Equal(got, want) || g.proxy.events("story_action")[0].Get("seed").Raw != seed.Raw {
		t.Errorf("got %s, and the seed is %s", g.proxy.events("story_action"), seed)
	}
	expectSQL(t, "SELECT count(), uniqExact(trace) FROM story_actions WHERE player = '"+id+"'", "3 2")
}
