package ui

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html/template"
	"io/fs"
	"mime"
	"net/http"
	"strings"
	"time"

	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/display"
)

//go:embed static templates
var files embed.FS

// sitePolicy lets a page load from and talk to its own origin alone, and run nothing inline.
const sitePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

const styleSheet = "site.css"

var (
	baseScripts = []string{"chart.min.js", "charts.js", "site.js"}
	sections    = []Anchor{
		{"Overview", "./"}, {"Explore", "explore"}, {"Experiments", "experiments"}, {"Quests", "quests"}, {"Player", "player"}, {"Story", "story"}, {"Job board", "board"},
		{"Config", "config"}, {"History", "history"},
	}
)

// asset is one of the files under static.
type asset struct {
	content []byte
	// digest is its SHA-256, as a content security policy names it.
	digest string
}

var assets = func() map[string]asset {
	found := map[string]asset{}
	names, _ := fs.Glob(files, "static/*") // the pattern is valid, and embedded files can be read
	for _, name := range names {
		content, _ := files.ReadFile(name)
		sum := sha256.Sum256(content)
		found[strings.TrimPrefix(name, "static/")] = asset{content, base64.StdEncoding.EncodeToString(sum[:])}
	}
	return found
}()

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"asset": func(name string) string { return Link("static/"+name, "v", assets[name].digest[:10]) },
	"json": func(drawing any) (string, error) {
		data, err := json.Marshal(drawing)
		return string(data), err
	},
	"moment": func(millis float64) string { return display.Time(time.UnixMilli(int64(millis))) },
	// The rest are for a page that is a file. They mark our own bytes as safe, and no one else's.
	"filePolicy": filePolicy,
	"style":      func() template.CSS { return template.CSS(assets[styleSheet].content) },
	"script":     func(name string) template.JS { return template.JS(assets[name].content) },
	"dataURL": func(t *display.Table) template.URL {
		return template.URL("data:text/csv;charset=utf-8;base64," + base64.StdEncoding.EncodeToString(t.CSV()))
	},
}).ParseFS(files, "templates/*.html"))

// filePolicy lets a mailed report run the scripts that it was written with, and reach nothing.
func filePolicy() string {
	var allowed []string
	for _, name := range baseScripts {
		allowed = append(allowed, "'sha256-"+assets[name].digest+"'")
	}
	return fmt.Sprintf("default-src 'none'; script-src %s; style-src 'sha256-%s'; base-uri 'none'; form-action 'none'",
		strings.Join(allowed, " "), assets[styleSheet].digest)
}

// ServeAsset answers with one of the files under static.
func ServeAsset(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("name")
	found, ok := assets[name]
	if !ok {
		return httpapi.Errorf(http.StatusNotFound, "the site has no such file")
	}
	// Pages ask for it by its digest.
	w.Header().Set("Cache-Control", "private, max-age=31536000, immutable")
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(found.content))
	return nil
}

// Render returns the page as HTML.
func (p *Page) Render() ([]byte, error) {
	var out bytes.Buffer
	if err := templates.ExecuteTemplate(&out, "page.html", p); err != nil {
		return nil, fmt.Errorf("render the page: %w", err)
	}
	return out.Bytes(), nil
}

// Serve answers with the page.
func (p *Page) Serve(w http.ResponseWriter) error {
	html, err := p.Render()
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", sitePolicy)
	w.Header().Set("Referrer-Policy", "same-origin")
	w.WriteHeader(cmp.Or(p.Status, http.StatusOK))
	_, _ = w.Write(html) // the caller has gone
	return nil
}

// ServeCSV answers with the table of one of the page's panels.
func (p *Page) ServeCSV(w http.ResponseWriter, id string) error {
	for panel := range p.All() {
		if panel.ID == id && panel.Table != nil {
			w.Header().Set("Content-Type", "text/csv; charset=utf-8")
			w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": panel.FileName()}))
			_, _ = w.Write(panel.Table.CSV()) // the caller has gone
			return nil
		}
	}
	for panel := range p.All() {
		if panel.Failure != "" {
			return httpapi.Errorf(cmp.Or(p.Status, http.StatusServiceUnavailable), "%s", panel.Failure)
		}
	}
	return httpapi.Errorf(http.StatusNotFound, "this page has no table %.60q", id)
}
