package report

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"

	pretty "github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/questlog/questlog/internal/cli/plaintext"
)

// WriteJSON writes the report as indented JSON. Characters that a terminal would obey are escaped.
func (r *Report) WriteJSON(w io.Writer) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	var out strings.Builder
	for _, c := range string(data) {
		if c > '~' && (unicode.IsControl(c) || unicode.Is(unicode.Bidi_Control, c)) {
			fmt.Fprintf(&out, `\u%04x`, c)
		} else {
			out.WriteRune(c)
		}
	}
	_, err = fmt.Fprintln(w, out.String())
	return err
}

// WriteText writes the report for a terminal.
func (r *Report) WriteText(w io.Writer) error { return r.write(w, new(textPage)) }

// WriteMarkdown writes the report as GitHub-flavoured Markdown.
func (r *Report) WriteMarkdown(w io.Writer) error { return r.write(w, new(markdownPage)) }

// A page is a format that a report is laid out in. It shows all that it is
// given as plain text, whoever wrote it.
type page interface {
	fmt.Stringer
	heading(level int, title string)
	paragraph(words string)
	list(items []string)
	// table aligns its first labels columns left, and the figures after them right.
	table(labels int, header []string, rows [][]string)
}

func (r *Report) write(w io.Writer, p page) error {
	layout{r, p}.all()
	_, err := fmt.Fprintln(w, strings.TrimSpace(p.String()))
	return err
}

func newTable(labels int, header []string, rows [][]string, escape func(string) string) pretty.Writer {
	cells := func(texts []string) (row pretty.Row) {
		for _, cell := range texts {
			row = append(row, escape(cell))
		}
		return row
	}
	t := pretty.NewWriter()
	t.AppendHeader(cells(header))
	for _, row := range rows {
		t.AppendRow(cells(row))
	}
	var columns []pretty.ColumnConfig
	for i := labels; i < len(header); i++ {
		columns = append(columns, pretty.ColumnConfig{Number: i + 1, Align: text.AlignRight, AlignHeader: text.AlignRight})
	}
	t.SetColumnConfigs(columns)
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

func (p *textPage) table(labels int, header []string, rows [][]string) {
	t := newTable(labels, header, rows, plaintext.Line)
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

func (p *markdownPage) table(labels int, header []string, rows [][]string) {
	fmt.Fprintf(p, "%s\n\n", newTable(labels, header, rows, markdown).RenderMarkdown())
}
