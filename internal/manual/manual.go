// Package manual writes the pages of docs/ that are generated from the code's own definitions.
// A test of cmd/questlog holds the pages to it, and go generate has that test write them.
package manual

import (
	"fmt"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/jedib0t/go-pretty/v6/table"
)

// Pages returns the text of each generated page, by its file name.
func Pages(commandLine *kong.Application) (map[string]string, error) {
	routes, err := routesPage()
	if err != nil {
		return nil, err
	}
	return map[string]string{"commands.md": commandsPage(commandLine), "config-keys.md": configKeysPage(), "routes.md": routes, "views.md": viewsPage()}, nil
}

// page is a Markdown document.
type page struct{ blocks []string }

func newPage(title, source string) *page {
	return &page{[]string{fmt.Sprintf("<!-- Generated from %s. Edit that, and run: go generate ./cmd/questlog -->", source), "# " + title}}
}

// add appends paragraphs or headings, but none that is empty.
func (p *page) add(blocks ...string) {
	for _, block := range blocks {
		if block != "" {
			p.blocks = append(p.blocks, block)
		}
	}
}

// addTable appends a table, unless it has no rows.
func (p *page) addTable(header table.Row, rows []table.Row) {
	if len(rows) == 0 {
		return
	}
	t := table.NewWriter()
	t.AppendHeader(header)
	t.AppendRows(rows)
	p.add(t.RenderMarkdown())
}

func (p *page) String() string { return strings.Join(p.blocks, "\n\n") + "\n" }

// code writes names as code, with commas between them.
func code(names ...string) string { return "`" + strings.Join(names, "`, `") + "`" }

// anchor is the link to a heading of plain words on the same page.
func anchor(heading string) string {
	return "#" + strings.ReplaceAll(strings.ToLower(heading), " ", "-")
}
