package schemas

import (
	"cmp"
	"embed"
	"regexp"
	"strings"
)

//go:embed views/*.sql
var viewFiles embed.FS

// View is one file of views/: a CREATE OR REPLACE VIEW of the file's name.
type View struct{ Name, SQL string }

// ViewNames lists the views by name.
func ViewNames() (names []string) {
	files, _ := viewFiles.ReadDir("views") // it is embedded
	for _, file := range files {
		names = append(names, strings.TrimSuffix(file.Name(), ".sql"))
	}
	return names
}

var (
	readsFrom = regexp.MustCompile(`\b(?:FROM|JOIN) (\w+)`)
	// viewCall matches a use of a view with parameters, if each is given one of the query's own, '' or false.
	viewCall = regexp.MustCompile(`\b\w+\((?:` + argument.String() + `(?:, )?)+\)`)
	argument = regexp.MustCompile(`(\w+) = (\{\w+:\w+\}|''|false)`)
)

func viewFile(name string) (string, bool) {
	sql, err := viewFiles.ReadFile("views/" + name + ".sql")
	return string(sql), err == nil
}

// Inline replaces each use of a view with parameters by that view's query.
// ClickHouse would otherwise analyse it again for every view that it is nested in, which takes seconds.
// A view that is a key of instead gives way to the one named there, which has the same parameters and columns.
func Inline(query string, instead map[string]string) string {
	return viewCall.ReplaceAllStringFunc(query, func(use string) string {
		name, _, _ := strings.Cut(use, "(")
		name = cmp.Or(instead[name], name)
		sql, _ := viewFile(name)
		_, body, found := strings.Cut(sql, "VIEW "+name+" AS\n")
		if !found {
			return use
		}
		for _, given := range argument.FindAllStringSubmatch(use, -1) {
			body = strings.NewReplacer("{"+given[1]+":String}", given[2], "{"+given[1]+":Bool}", given[2]).Replace(body)
		}
		return "(\n" + Inline(body, instead) + ")"
	})
}

// Views returns the views, each after those that it reads.
func Views() (ordered []View) {
	seen := map[string]bool{}
	var add func(name string)
	add = func(name string) {
		sql, isView := viewFile(name)
		if !isView || seen[name] {
			return
		}
		seen[name] = true
		for _, source := range readsFrom.FindAllStringSubmatch(sql, -1) {
			add(source[1])
		}
		ordered = append(ordered, View{name, Inline(sql, nil)})
	}
	for _, name := range ViewNames() {
		add(name)
	}
	return ordered
}
