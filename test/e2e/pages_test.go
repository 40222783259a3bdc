package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

// checkPages visits the site of a report service, which has to find the learner's process by itself.
func checkPages(t *testing.T, site string) {
	for path, want := range map[string]string{
		"/": "Retention by cohort", "/experiments": "Running", "/experiment?id=x": "Verdict", "/quests": "From the learner",
		"/player?id=p0-0": "Enrolled, and keeps this variant.", "/story": "Story", "/board?player=staff:me&turn=1": `name="accept"`,
	} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, site+path, nil)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		page, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if _, failure, failed := strings.Cut(string(page), "This could not be shown"); failed || !strings.Contains(string(page), want) {
			t.Errorf("%s has status %d, and should show %q: %.300s", path, response.StatusCode, want, failure)
		}
	}
}
