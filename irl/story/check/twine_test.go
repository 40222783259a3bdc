package check_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func twee(format, passages string) string {
	return fmt.Sprintf(":: StoryData\n{\"format\": %q}\n:: Start%s", format, strings.ReplaceAll(passages, "||", "\n:: "))
}

func TestTwineIsNotMisread(t *testing.T) {
	for _, c := range []struct {
		name, source           string
		traps, missed, guarded string
	}{
		{"widgets", twee("SugarCube", "\n<<doors>> <<go \"Yard\">>||Kit [widget]\n<<widget \"doors\">>[[Hall]]<</widget>><<widget 'go'>><<link _args[0] _args[0]>><</link>><</widget>>||Hall [ending]||Yard [ending]"), "[]", "[]", "[]"},
		{"a return after a link to itself", twee("SugarCube", "\n[[Dice]] [[Out]]||Dice\n[[Again|Dice]] <<return>>||Out"), "[]", "[]", "[]"},
		{"two steps back", twee("SugarCube", "\n[[Bag]] [[Out]]||Bag\n[[Map]] <<back>>||Map\n<<back>>||Out"), "[]", "[]", "[]"},
		{"storylets", twee("Harlowe", "\n(link-storylet: 1)||Fair\n(storylet: when $day > 1)[[Out]]||Out [ending]"), "[]", "[]", "[passage Fair passage Out]"},
		{"a start with a tag", twee("SugarCube", " [end]\n[[On]]||On\n[[Gone]]"), "[error[On] [On Gone]]", "[]", "[]"},
		{"an epilogue", twee("Harlowe", "\n[[Won]]||Won [ending]\n[[Credits]] [[Start]]||Credits\n[[Thanks]]||Thanks"), "[]", "[]", "[]"},
		{"a broken link after an ending", twee("Harlowe", "\n[[Won]]||Won [ending]\n[[Credits]]"), "[error[Won] [Won Credits]]", "[]", "[]"},
		{"a locked door", twee("Harlowe", "\n(if: $key)[[[Vault]]] (link: \"go\")[(goto: \"Yard\")] $lamp[[[Cave]]]||Vault||Yard||Cave"), "[]", "[]", "[passage Vault passage Cave]"},
		{"a condition with no hook", twee("Harlowe", "\n(if: $key)[[Vault]] [[Yard]]||Vault||Yard"), "[]", "[]", "[passage Vault]"},
		{"a broken goto", twee("Harlowe", "\n(if: $a)[(goto: \"Win\")](else:)[(goto: \"Lsoe\")]||Win"), "[error[Start] [Lsoe]]", "[]", "[passage Win]"},
		{"a script that moves on", twee("SugarCube", "\n<<onward \"Hall\">>||JS [script]\nMacro.add('onward', {handler() { Engine.play(this.args[0]) }})||Hall [ending]"), "[]", "[]", "[passage Hall]"},
		{"Chapbook", twee("Chapbook", "\n{link to: 'Hall', label: 'In, then'}\n[if key]\n[[Vault]]\n[note]\n[[Gone]]||Hall\n{embed passage: 'Doors'}||Doors\n[[Out]] {back link}||Out||Vault"), "[]", "[]", "[passage Vault]"},
	} {
		_, r := run(t, c.source, 1000)
		if got := fmt.Sprint(traps(r.Traps), names(slices.Concat(r.Unreachable, r.NotReached)), names(r.Guarded)); got != c.traps+" "+c.missed+" "+c.guarded {
			t.Errorf("%s: got %s", c.name, got)
		}
		if len(r.Guarded) > 0 && r.Coverage.Complete {
			t.Errorf("%s is called complete", c.name)
		}
	}
}

func TestATwineStoryWhoseOnlyWayOnHasAConditionIsNotCalledComplete(t *testing.T) {
	for cell, locked := range map[string]bool{"<<if $key>>[[Win]]<</if>>": true, "[[Cell]] <<if $key>>[[Win]]<</if>>": true, "[[Start]] <<if $key>>[[Win]]<</if>>": false} {
		_, r := run(t, twee("SugarCube", "\n[[Cell]] [[Win]]||Cell\n"+cell+"||Win [ending]"), 1000)
		if r.Coverage.Complete == locked || strings.Contains(fmt.Sprint(r.Assumptions), `"Cell"`) != locked {
			t.Errorf("%s: complete is %t, with %q", cell, r.Coverage.Complete, r.Assumptions)
		}
	}
}

func TestUnknownFormatIsNamedAndNotPassed(t *testing.T) {
	_, r := run(t, twee("Adventures", "\n<go to=Hall>||Hall\n[[Out]]||Out"), 100)
	if len(r.Assumptions) != 1 || !strings.Contains(r.Assumptions[0], `"Adventures"`) || r.Coverage.Complete || len(r.Unreachable) > 0 || !r.SawLittle() {
		t.Errorf("got %+v", r)
	}
}
