package schemas

import (
	"embed"
	"regexp"
	"slices"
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

var readsFrom = regexp.MustCompile(`\b(?:FROM|JOIN) (\w+)`)

func viewFile(name string) (string, bool) {
	sql, err := viewFiles.ReadFile("views/" + name + ".sql")
	return string(sql), err == nil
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
		ordered = append(ordered, View{name, sql})
	}
	for _, name := range ViewNames() {
		add(name)
	}
	return ordered
}

// Reads reports whether a query may read any of some tables: by naming one, or a view that reads one.
func Reads(query string, tables ...string) bool {
	met := map[string]bool{}
	for names := word.FindAllString(query, -1); len(names) > 0; names = names[1:] {
		if sql, _ := viewFile(names[0]); !met[names[0]] {
			for _, source := range readsFrom.FindAllStringSubmatch(sql, -1) {
				names = append(names, source[1])
			}
		}
		met[names[0]] = true
	}
	return slices.ContainsFunc(tables, func(table string) bool { return met[table] })
}

var word = regexp.MustCompile(`\w+`)
