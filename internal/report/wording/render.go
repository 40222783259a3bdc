package wording

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	pretty "github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/questlog/questlog/internal/cli/plaintext"
	"github.com/questlog/questlog/internal/display"
)

// WriteJSON writes the report as indented JSON. Characters that a terminal would obey are escaped.
func (r *Report) WriteJSON(w io.Writer) error { return plaintext.WriteJSON(w, r) }

// WriteText writes the report for a terminal.
func (r *Report) WriteText(w io.Writer) error { return write(w, new(textPage), r.View().render) }

// WriteMarkdown writes the report as GitHub-flavoured Markdown.
func (r *Report) WriteMarkdown(w io.Writer) error {
	return write(w, new(markdownPage), r.View().render)
}

// A page is a format that a report is laid out in. It shows all that it is
// given as plain text, whoever wrote it.
type page interface {
	fmt.Stringer
	heading(level int, title string)
	paragraph(words string)
	list(items []string)
	table(columns []display.Column, rows [][]string)
}

func write(w io.Writer, p page, render func(page)) error {
	render(p)
	_, err := fmt.Fprintln(w, strings.TrimSpace(p.String()))
	return err
}

func (v *View) render(p page) {
	texts := func(points ...display.Point) (items []string) {
		for _, point := range points {
			items = append(items, point.Text)
		}
		return items
	}
	p.heading(1, "Experiment "+v.Title)
	p.paragraph(v.Lead)
	p.heading(2, "Verdict")
	p.paragraph(v.Headline.Text)
	if findings := slices.Concat(v.Findings, v.Harms, v.Caveats); findings != nil {
		p.list(texts(findings...))
	}

	p.heading(2, "Health")
	labels := map[display.Tone]string{display.Good: "OK: ", display.Doubt: "WARNING: ", display.Bad: "FAILED: "}
	checks := texts(v.Health...)
	for i, point := range v.Health {
		checks[i] = labels[point.Tone] + checks[i]
	}
	p.list(checks)

	for _, s := range v.Sections {
		s.render(p, 2)
	}
	if v.Notes != nil {
		p.heading(2, "Notes")
		p.list(texts(v.Notes...))
	}
}

func (s *Section) render(p page, level int) {
	if s.ChartOnly {
		return
	}
	p.heading(level, s.Title)
	if s.Note != "" {
		p.paragraph(s.Note)
	}
	if s.Lines != nil {
		p.list(s.Lines)
	} else if s.Table != nil {
		renderTable(p, s.Table)
	}
	var captions []string
	for _, c := range s.Charts {
		if c.Title != "" {
			captions = append(captions, strings.TrimSpace(strings.TrimSuffix(c.Title, ".")+". "+c.Caption))
		}
	}
	if captions != nil {
		p.list(captions)
	}
	for _, view := range s.Views {
		view.render(p, level+1)
	}
}

// renderTable leaves out the columns that are drawn, or only for a file.
func renderTable(p page, t *display.Table) {
	var columns []display.Column
	rows := make([][]string, len(t.Rows))
	for i, c := range t.Columns {
		if c.Kind == display.Drawn || c.Kind == display.Filed {
			continue
		}
		columns = append(columns, c)
		for j, row := range t.Rows {
			words := row[i].Text
			switch detail := row[i].Detail; {
			case i == 0 && t.Continues(j):
				words = ""
			case words != "" && detail != "":
				words += " (" + detail + ")"
			default:
				words += detail
			}
			rows[j] = append(rows[j], words)
		}
	}
	p.table(columns, rows)
}

func newTable(columns []display.Column, rows [][]string, escape func(string) string) pretty.Writer {
	cells := func(texts []string) (row pretty.Row) {
		for _, cell := range texts {
			row = append(row, escape(cell))
		}
		return row
	}
	t := pretty.NewWriter()
	var header []string
	var figures []pretty.ColumnConfig
	for i, c := range columns {
		if header = append(header, c.Name); c.Kind != display.Words {
			figures = append(figures, pretty.ColumnConfig{Number: i + 1, Align: text.AlignRight, AlignHeader: text.AlignRight})
		}
	}
	t.AppendHeader(cells(header))
	for _, row := range rows {
		t.AppendRow(cells(row))
	}
	t.SetColumnConfigs(figures)
	return t
}

const textWidth = 100

type textPage struct{ strings.Builder }

func (p *textPage) heading(level int, title string) {
	title = plaintext.Line(title)
	fmt.Fprintln(p, title)
	if rule := map[int]string{1: "=", 2: "-"}[level]; rule != "" {
		fmt.Fprintln(p, strings.Repeat(rule, min(text.StringWidth(title), textWidth)))
	}
}

func wrap(words, indent string) string {
	lines := strings.Split(text.WrapSoft(plaintext.Line(words), textWidth-len(indent)), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " ")
	}
	return strings.Join(lines, "\n"+indent)
}

func (p *textPage) paragraph(words string) { fmt.Fprintf(p, "%s\n\n", wrap(words, "")) }

func (p *textPage) list(items []string) {
	for _, item := range items {
		fmt.Fprintf(p, "- %s\n", wrap(item, "  "))
	}
	fmt.Fprintln(p)
}

func (p *textPage) table(columns []display.Column, rows [][]string) {
	t := newTable(columns, rows, plaintext.Line)
	t.Style().Options, t.Style().Format.Header = pretty.OptionsNoBordersAndSeparators, text.FormatDefault
	t.SuppressTrailingSpaces()
	fmt.Fprintf(p, "%s\n\n", t.Render())
}

type markdownPage struct{ strings.Builder }

var (
	// markup is what starts emphasis, code, a link, HTML, an entity, mathematics or a
	// mention. An underscore between letters starts nothing. Tables escape their own pipes.
	markup = regexp.MustCompile("[\\\\`*\\[\\]<>&~$@#]|\\b_+|_+\\b|://|(?i:www)\\.")
	// blockStart is what would make a line a list, a rule or a heading's underline.
	blockStart = regexp.MustCompile(`^\s*(\d*)([-+=.)])`)
)

func markdown(words string) string {
	return markup.ReplaceAllStringFunc(plaintext.Line(words), func(found string) string {
		var escaped strings.Builder
		for _, c := range found {
			if !unicode.IsLetter(c) {
				escaped.WriteByte('\\')
			}
			escaped.WriteRune(c)
		}
		return escaped.String()
	})
}

func markdownLine(words string) string {
	return blockStart.ReplaceAllString(strings.TrimSpace(markdown(words)), `$1\$2`)
}

func (p *markdownPage) heading(level int, title string) {
	fmt.Fprintf(p, "%s %s\n\n", strings.Repeat("#", level), markdown(title))
}

func (p *markdownPage) paragraph(words string) { fmt.Fprintf(p, "%s\n\n", markdownLine(words)) }

func (p *markdownPage) list(items []string) {
	for _, item := range items {
		fmt.Fprintf(p, "- %s\n", markdownLine(item))
	}
	fmt.Fprintln(p)
}

func (p *markdownPage) table(columns []display.Column, rows [][]string) {
	fmt.Fprintf(p, "%s\n\n", newTable(columns, rows, markdown).RenderMarkdown())
}
