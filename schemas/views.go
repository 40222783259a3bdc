package schemas

import (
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

var readsFrom = regexp.MustCompile(`\b(?:FROM|JOIN) (\w+)`)

// Views returns the views, each after those that it reads.
func Views() (ordered []View) {
	seen := map[string]bool{}
	var add func(name string)
	add = func(name string) {
		sql, err := viewFiles.ReadFile("views/" + name + ".sql")
		if err != nil || seen[name] { // a table has no file
			return
		}
		seen[name] = true
		for _, source := range readsFrom.FindAllSubmatch(sql, -1) {
			add(string(source[1]))
		}
		ordered = append(ordered, View{name, string(sql)})
	}
	for _, name := range ViewNames() {
		add(name)
	}
	return ordered
}
