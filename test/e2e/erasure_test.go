package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/api/adminapi"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/privacy"
	"github.com/questlog/questlog/person"
)

const gameKey, adminKey = "game-0123456789abcdef", "admin-0123456789abcdef"

// keyed makes a request with a key, for as long as the answer is 503.
func keyed(t *testing.T, key, method, address, body string) (status int, answer string) {
	t.Helper()
	embeddedtest.WaitFor(t, address, func() bool {
		request, _ := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(body))
		request.Header.Set("Authorization", "Bearer "+key)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		data, _ := io.ReadAll(response.Body)
		status, answer = response.StatusCode, string(data)
		return status != http.StatusServiceUnavailable
	})
	return status, answer
}

// human is the truth about one person.
type human struct {
	// ids has the account first.
	ids []string
	// words are those that only this person sent, in events and in rejects.
	words []string
}

// town sends the events of random people, who log in, share tablets, claim each other's accounts and send rubbish.
type town struct {
	t      *testing.T
	url    string
	rng    *rand.Rand
	people []*human
	// secrets has the device's secret of each guest that has one.
	secrets map[string]string
}

func (w *town) random() string { return fmt.Sprintf("%016x", w.rng.Uint64()) }

func (w *town) word(h *human) string {
	h.words = append(h.words, "w"+w.random())
	return h.words[len(h.words)-1]
}

func (w *town) event(id, fields string) string {
	return fmt.Sprintf(`{"id":%q,"player":%q,"time":%d,%s}`, w.random(), id, time.Now().UnixMilli(), fields)
}

func (w *town) post(key, body string) {
	time.Sleep(2 * time.Millisecond) // aliases within one millisecond have no order of receipt
	keyed(w.t, key, "POST", w.url+"/v1/events", body)
}

func (w *town) play(h *human, id string) {
	w.post(gameKey, w.event(id, `"type":"feedback","text":"`+w.word(h)+`"`))
	keyed(w.t, gameKey, "POST", w.url+"/v1/proposals", `{"player":"`+id+`"}`)
}

func (w *town) claim(key, account, guest, secret string) {
	w.post(key, w.event(account, fmt.Sprintf(`"type":"alias","previous":%q,"proof":%q`, guest, secret)))
}

func (w *town) addPerson(guests int) {
	h := &human{ids: []string{"account-" + w.random()}}
	w.play(h, h.ids[0])
	for range guests {
		secret := w.random()
		guest := person.GuestID(secret)
		h.ids = append(h.ids, guest)
		w.play(h, guest)
		switch w.rng.IntN(4) {
		case 0:
			w.claim(adminKey, h.ids[0], guest, "")
		case 1:
			w.claim(gameKey, h.ids[0], guest, "")
		default:
			w.claim(gameKey, h.ids[0], guest, secret)
			w.secrets[guest] = secret
		}
	}
	w.people = append(w.people, h)
}

func (w *town) addMess() {
	a, b := w.people[w.rng.IntN(len(w.people))], w.people[w.rng.IntN(len(w.people))]
	id := b.ids[w.rng.IntN(len(b.ids))]
	switch kind := w.rng.IntN(6); {
	case a == b:
	case kind <= 1: // a shared tablet if the id has a secret, and otherwise a theft
		w.claim(gameKey, a.ids[0], id, w.secrets[id])
	case kind == 2:
		w.post(gameKey, fmt.Sprintf(`[{"player":%q,"note":%q} {"player":%q,"note":%q}`, a.ids[0], w.word(a), id, w.word(b)))
	case kind == 3:
		w.post(gameKey, fmt.Sprintf(`{"user_id":%q,"note":%q}`, id, w.word(b)))
	case kind == 4:
		w.post(gameKey, fmt.Sprintf(`{"who":%q,"note":%q}`, id, w.word(b)))
	default:
		w.post(gameKey, fmt.Sprintf(`{"note":%q,"player":%q,"broken`, w.word(b), id))
	}
}

// ask makes a request about a person, and rules on each doubt by the truth.
func (w *town) ask(h *human, method, suffix string) string {
	address, rulings := w.url+"/v1/players/"+h.ids[w.rng.IntN(len(h.ids))]+suffix+"?", url.Values{}
	for {
		status, answer := keyed(w.t, adminKey, method, address+rulings.Encode(), "")
		var refusal struct{ Unsettled []privacy.Doubt }
		if status == http.StatusOK {
			return answer
		}
		if err := json.Unmarshal([]byte(answer), &refusal); err != nil || status != http.StatusConflict || len(refusal.Unsettled) == 0 {
			w.t.Fatalf("%s %s: %d %s", method, address, status, answer)
		}
		for _, d := range refusal.Unsettled {
			theirs := slices.Contains(h.ids, d.Name) || strings.HasPrefix(d.Name, "reject:")
			rulings.Add(map[bool]string{true: "with", false: "without"}[theirs], d.Name)
		}
	}
}

func TestErasureAndExportReachAllOfAPersonAndNobodyElse(t *testing.T) {
	t.Parallel()
	seed, _ := strconv.ParseUint(cmp.Or(os.Getenv("QUESTLOG_TEST_SEED"), "1"), 10, 64)
	dir := project(t, playtest)
	up := spawn(t, dir, nil, "questlog", "up", "--listen", "127.0.0.1:0", "--game-key", gameKey, "--admin-key", adminKey)
	w := &town{t: t, url: up.await(`"url": "([^"]+)"`), rng: rand.New(rand.NewPCG(seed, 0)), secrets: map[string]string{}}
	w.addPerson(person.MaxIDs + 5)
	for range 15 {
		w.addPerson(w.rng.IntN(3))
	}
	for range 45 {
		w.addMess()
	}
	gone, staying := w.people[:5], w.people[5:]
	for _, h := range w.people[:8] {
		export := w.ask(h, "GET", "/export")
		for _, other := range w.people {
			for _, word := range other.words {
				if strings.Contains(export, word) != (other == h) {
					t.Errorf("the export of %s has a word of %s: %v", h.ids[0], other.ids[0], other != h)
				}
			}
		}
	}
	older := questlog(t, dir, "export")
	for _, h := range gone {
		w.ask(h, "DELETE", "")
	}

	kept := questlog(t, dir, "sql", "SELECT extra FROM events UNION ALL SELECT raw FROM rejects")
	for _, h := range staying {
		for _, word := range h.words {
			if !strings.Contains(kept, word) {
				t.Errorf("a word of %s has gone", h.ids[0])
			}
		}
	}
	var secret []string
	for _, h := range gone {
		secret = slices.Concat(secret, h.ids, h.words)
	}
	if paths := filesHolding(t, dir, secret...); len(paths) > 0 {
		t.Errorf("the forgotten are still in %v", paths)
	}
	agree := func(when string) {
		embeddedtest.WaitFor(t, "no lag", func() bool {
			_, status := keyed(t, adminKey, "GET", w.url+"/v1/status", "")
			return strings.Contains(status, `"lag":0`)
		})
		inFacts := map[string]string{}
		for line := range strings.Lines(questlog(t, dir, "sql", "SELECT id, player FROM people")) {
			inFacts[strings.Fields(line)[0]] = strings.Fields(line)[1]
		}
		inLearner := map[string]string{}
		for _, h := range w.people {
			for _, id := range h.ids {
				var view adminapi.Player
				if status, answer := keyed(t, adminKey, "GET", w.url+"/v1/players/"+id, ""); status == http.StatusOK && json.Unmarshal([]byte(answer), &view) == nil {
					inLearner[id] = view.IDs[0]
				}
			}
		}
		if !maps.Equal(inFacts, inLearner) || len(inFacts) < len(staying) {
			t.Errorf("%s the facts have\n%v\nand the learner\n%v", when, inFacts, inLearner)
		}
	}
	agree("after the erasures")
	before := questlog(t, dir, "sql", "SELECT * FROM people ORDER BY ALL")
	questlog(t, dir, "rebuild")
	if agree("after a rebuild"); questlog(t, dir, "sql", "SELECT * FROM people ORDER BY ALL") != before {
		t.Error("a rebuild changed who is who")
	}

	// The older export goes into a new folder first, which is the harder order.
	restored := t.TempDir()
	for i, content := range []string{older, questlog(t, dir, "export", "--erasures")} {
		name := fmt.Sprint(i, ".jsonl")
		if err := os.WriteFile(filepath.Join(restored, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		questlog(t, restored, "import", name)
	}
	const held = "SELECT player, id FROM events ORDER BY ALL"
	if questlog(t, restored, "sql", held) != questlog(t, dir, "sql", held) {
		t.Error("the restored folder has other events")
	}
	if paths := filesHolding(t, restored, secret...); len(paths) > 0 {
		t.Errorf("in the restored folder the forgotten are still in %v", paths)
	}
}

func TestAForgottenTesterIsInNoConfigAndIsStillATester(t *testing.T) {
	t.Parallel()
	const tester, bot = "Zq7Kx2Wv9Jm", "Gf5Rs3Pa6Ue"
	yaml := "staff: [" + bot + "]\nexcluded: [" + bot + "]\nflags: {f: {value: 1, overrides: {" + tester + ": 2}}}\n" +
		"experiments: [{id: x, overrides: {" + tester + ": b}, variants: [{name: a, params: {n: 1}}, {name: b, params: {n: 2}}]}]\n"
	dir := project(t, yaml)
	up := spawn(t, dir, nil, "questlog", "up", "--listen", "127.0.0.1:0")
	url := up.await(`"url": "([^"]+)"`)
	play := func() {
		for _, id := range []string{tester, bot} {
			keyed(t, "", "POST", url+"/v1/events", fmt.Sprintf(`{"id":1,"type":"assignment","time":%d,"player":%q,"experiment":"x","variant":"a"}`, time.Now().UnixMilli(), id))
		}
	}
	play()
	questlog(t, dir, "report", "x")
	if older := questlog(t, dir, "export"); len(filesHolding(t, dir, tester)) < 3 || os.WriteFile(filepath.Join(dir, "older.jsonl"), []byte(older), 0o600) != nil {
		t.Fatal("the search does not find what is there")
	}
	questlog(t, dir, "forget", tester, bot)

	// The studio's own file still lists them, and is applied again.
	must(t, os.WriteFile(filepath.Join(dir, "questlog.yaml"), []byte(strings.Replace(yaml, "staff: [", "staff: [me, ", 1)), 0o600))
	up.await("reloaded the config")
	questlog(t, dir, "import", "older.jsonl")
	_, history := keyed(t, "", "GET", url+"/v1/config/history", "")
	kept := history + questlog(t, dir, "config", "show", "--revision", "1") + questlog(t, dir, "sql", "SELECT extra FROM event_log")
	if paths := filesHolding(t, dir, tester, bot); len(paths) > 0 || strings.Contains(kept, tester) || strings.Contains(kept, bot) {
		t.Errorf("they are still in %v, or in %s", paths, kept)
	}
	if got, want := questlog(t, dir, "sql", "SELECT staff[-1] FROM configs WHERE version = 1"), person.Concealed(bot); got != want {
		t.Errorf("the first config has the staff %q, want %q", got, want)
	}

	up.stop()
	up.start()
	url = up.await(`(?s)"url".*"url": "([^"]+)"`)
	if _, answer := keyed(t, "", "POST", url+"/v1/assignments", `{"player":"`+tester+`"}`); !strings.Contains(answer, `"reason":"override"}},"flags":{"f":2}`) {
		t.Errorf("the tester gets %s", answer)
	}
	play()
	if got := questlog(t, dir, "sql", "SELECT arraySort(groupArray(excluded)) FROM assignments"); got != "['override','staff']" {
		t.Errorf("they are left out as %s", got)
	}
}
