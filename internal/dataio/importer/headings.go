package importer

import (
	"regexp"
	"strings"

	"github.com/questlog/questlog/internal/dataio/table"
)

var (
	// groupedField matches the columns that pandas makes of a nested object.
	groupedField = regexp.MustCompile(`^(traits|weights|metrics|available)\.(.+)$`)

	labelField   = regexp.MustCompile(`(^|[_.])(id|build|code|patch|release)$`)
	versionField = regexp.MustCompile(`version(_?(name|number))?$|(^|[_.])ver$`)
	notVersion   = regexp.MustCompile(`conversion|(^|[_.])(a|di|in|re)version`)
)

// FieldName is the field that a heading fills: [table.Name], except that the
// member in "weights.A" keeps its spelling, as it must match a variant's.
func FieldName(heading string) string {
	name := table.Name(heading)
	if m := groupedField.FindStringSubmatch(name); m != nil {
		_, member, _ := strings.Cut(heading, ".")
		return m[1] + "." + strings.TrimSpace(member)
	}
	return name
}

// isVersion reports a column's name such as app_version, but not conversion.
func isVersion(name string) bool {
	return versionField.MatchString(name) && !notVersion.MatchString(name)
}

// isLabel reports the name of a column where 1.10 may not be 1.1, and so says
// nothing about the file's decimal mark.
func isLabel(name string) bool { return labelField.MatchString(name) || isVersion(name) }
